fn main() -> std::process::ExitCode {
    querycluster_cli::main("qc")
}
