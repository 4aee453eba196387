//! What `plugin!` declares.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::physical_optimizer::PhysicalOptimizerRule;

use crate::abi::{BundleDescription, OptionDescription, Parts, SessionValues};
use crate::guard::{self, catch, cause};
use crate::{Options, Session};

pub trait Plugin {
    fn bundles() -> Vec<Bundle>;
}

type Headers = Arc<BTreeMap<String, String>>;
type AddPart = Box<dyn Fn(&Arc<ConfigOptions>, &Headers, &mut Parts) -> Result<()>>;

pub struct Bundle {
    name: &'static str,
    description: &'static str,
    option_types: &'static [(&'static str, &'static str)],
    add_defaults: fn(&mut ConfigOptions),
    parts: Vec<AddPart>,
}

impl Bundle {
    pub(crate) fn describe(&self) -> BundleDescription {
        let defaults = self.with_defaults(ConfigOptions::new());
        let entries = defaults.extensions.iter().flat_map(|(_, options)| options.entries());
        let options = entries.map(|entry| {
            let type_name = self.option_types.iter().find(|(name, _)| *name == entry.key);
            OptionDescription {
                key: format!("{}.{}", self.name, entry.key),
                type_name: type_name.map_or("text", |(_, type_name)| type_name).to_owned(),
                default: entry.value,
                description: entry.description.to_owned(),
            }
        });
        let (name, description) = (self.name.to_owned(), self.description.trim().to_owned());
        BundleDescription { name, description, options: options.collect() }
    }

    pub(crate) fn with_defaults(&self, mut config: ConfigOptions) -> ConfigOptions {
        // datafusion-ffi's own entry would take any key that is misspelt.
        config.extensions = Default::default();
        (self.add_defaults)(&mut config);
        config
    }

    pub(crate) fn make_parts(&self, values: SessionValues, config: ConfigOptions) -> Result<Parts> {
        let mut config = self.with_defaults(config);
        values.options.iter().try_for_each(|(key, value)| config.set(key, value))?;
        let (config, headers, mut parts) = (Arc::new(config), Arc::new(values.headers), Parts::default());
        self.parts.iter().try_for_each(|add| add(&config, &headers, &mut parts))?;
        Ok(parts)
    }
}

pub struct BundleBuilder<O>(Bundle, PhantomData<O>);

type Make<O, Part> = fn(&Session<O>) -> Result<Part>;

impl<O: Options> BundleBuilder<O> {
    pub fn new(name: &'static str, description: &'static str) -> Self {
        let (option_types, add_defaults) = (O::TYPES, O::add_defaults);
        Self(Bundle { name, description, option_types, add_defaults, parts: Vec::new() }, PhantomData)
    }

    pub fn scalar(self, name: &str, make: Make<O, ScalarUDF>) -> Self {
        let bundle = self.0.name;
        self.part(format!("scalar function {name}"), move |session, parts| {
            let function = guard::scalar(bundle, make(session)?, session.config());
            parts.invokers.push(guard::invoker(function.clone(), Arc::clone(session.config())));
            parts.functions.scalar.push(Arc::new(function).into());
            Ok(())
        })
    }

    pub fn aggregate(self, name: &str, make: Make<O, AggregateUDF>) -> Self {
        let bundle = self.0.name;
        self.part(format!("aggregate function {name}"), move |session, parts| {
            parts.functions.aggregate.push(Arc::new(guard::aggregate(bundle, make(session)?)).into());
            Ok(())
        })
    }

    pub fn window(self, name: &str, make: Make<O, WindowUDF>) -> Self {
        let bundle = self.0.name;
        self.part(format!("window function {name}"), move |session, parts| {
            parts.functions.window.push(Arc::new(guard::window(bundle, make(session)?)).into());
            Ok(())
        })
    }

    pub fn rule(
        self,
        name: &str,
        only_for_results: bool,
        make: Make<O, Box<dyn PhysicalOptimizerRule + Send + Sync>>,
    ) -> Self {
        self.part(format!("rule {name}"), move |session, parts| {
            parts.rules.push(guard::rule(make(session)?, only_for_results, session.config()));
            Ok(())
        })
    }

    fn part(mut self, name: String, add: impl Fn(&Session<O>, &mut Parts) -> Result<()> + 'static) -> Self {
        self.0.parts.push(Box::new(move |config, headers, parts| {
            catch(|| add(&Session::new(Arc::clone(config), Arc::clone(headers)), parts))
                .map_err(|error| exec_datafusion_err!("its {name} cannot be made: {}", cause(&error)))
        }));
        self
    }

    pub fn build(self) -> Bundle {
        self.0
    }
}
