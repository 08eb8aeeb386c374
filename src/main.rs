//! `reconvene`: the command line.

fn main() -> std::process::ExitCode {
    reconvene::sandbox::take_over_if_first();
    reconvene::cli::main()
}
