fn main() -> std::process::ExitCode {
    saltern::cli::main()
}
