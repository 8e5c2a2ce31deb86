//! `texel`: checks and shows bevy_texel's files.

fn main() -> std::process::ExitCode {
    bevy_texel::cli::main()
}
