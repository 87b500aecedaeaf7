fn main() -> std::process::ExitCode {
    game::server::app().main()
}
