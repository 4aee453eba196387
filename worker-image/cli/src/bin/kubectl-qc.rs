//! Under this name, kubectl finds it as `kubectl qc`.

fn main() -> std::process::ExitCode {
    querycluster_cli::main("kubectl qc")
}
