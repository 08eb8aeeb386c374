//! `reconvene`: the command line.

fn main() -> std::process::ExitCode {
    reconvene::cli::main()
}
