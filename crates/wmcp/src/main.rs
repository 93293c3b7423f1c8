fn main() -> std::process::ExitCode {
    wmcp::run(std::env::args_os())
}
