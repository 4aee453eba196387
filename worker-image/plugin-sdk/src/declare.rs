/// Declares a library's bundles. Use it once in a crate.
///
/// A bundle's name is what `extensions` activates, and the prefix of its options. After its
/// `options`, which it may leave out, come any number of each kind of part, in this order:
///
/// | Part | Its function returns |
/// |---|---|
/// | `scalar NAME;` | a `ScalarUDFImpl` or a `ScalarUDF` |
/// | `aggregate NAME;` | an `AggregateUDFImpl` or an `AggregateUDF` |
/// | `window NAME;` | a `WindowUDFImpl` or a `WindowUDF` |
/// | `rule NAME;` | a `PhysicalOptimizerRule` for every query |
/// | `result_rule NAME;` | one that leaves out the queries of `COPY` and `CREATE TABLE` |
///
/// Each `NAME` is a `fn(&Session<Options>) -> Result<…>`, which is called for every session, on the
/// coordinator and on each worker.
#[macro_export]
macro_rules! plugin {
    ($(
        $(#[doc = $description:literal])*
        bundle $name:literal {
            $(options $options:ident {
                $($(#[doc = $help:tt])* $field:ident: $type:ty = $default:expr),* $(,)?
            })?
            $(scalar $scalar:path;)*
            $(aggregate $aggregate:path;)*
            $(window $window:path;)*
            $(rule $rule:path;)*
            $(result_rule $result_rule:path;)*
        }
    )+) => {
        #[cfg(panic = "abort")]
        compile_error!("a plugin needs panic = \"unwind\", or its panics would end the process that loads it");

        $($(
            $crate::datafusion::common::extensions_options! {
                /// A bundle's typed options.
                pub struct $options { $($(#[doc = $help])* pub $field: $type, default = $default)* }
            }

            impl $crate::datafusion::common::config::ConfigExtension for $options {
                const PREFIX: &'static str = $name;
            }

            impl $crate::Options for $options {
                const TYPES: &[(&str, &str)] = &[$((stringify!($field), <$type as $crate::OptionType>::NAME)),*];

                fn add_defaults(config: &mut $crate::datafusion::common::config::ConfigOptions) {
                    config.extensions.insert(Self::default());
                }

                fn of(config: &$crate::datafusion::common::config::ConfigOptions) -> &Self {
                    config.extensions.get().expect("a bundle's session has its options")
                }
            }
        )?)+

        const _: () = {
            struct Declared;

            impl $crate::Plugin for Declared {
                #[allow(unused_parens)]
                fn bundles() -> Vec<$crate::Bundle> {
                    vec![$(
                        $crate::BundleBuilder::<($($options)?)>::new($name, concat!($($description),*))
                            $(.scalar(stringify!($scalar), |session| Ok($scalar(session)?.into())))*
                            $(.aggregate(stringify!($aggregate), |session| Ok($aggregate(session)?.into())))*
                            $(.window(stringify!($window), |session| Ok($window(session)?.into())))*
                            $(.rule(stringify!($rule), false, |session| Ok(Box::new($rule(session)?))))*
                            $(.rule(stringify!($result_rule), true, |session| Ok(Box::new($result_rule(session)?))))*
                            .build()
                    ),+]
                }
            }

            #[unsafe(no_mangle)]
            static QUERYCLUSTER_PLUGIN_VERSION: $crate::abi::Version = $crate::abi::VERSION;
            #[unsafe(no_mangle)]
            static QUERYCLUSTER_PLUGIN: $crate::abi::Entry = $crate::abi::Entry::of::<Declared>();
        };
    };
}
