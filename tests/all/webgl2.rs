//! The rendering tests again, under WebGL2's limits: no storage buffers or compute, and small
//! uniforms. They need a process of their own, since Bevy decides on storage buffers once.

const SWITCH: &str = "TEXEL_WEBGL2";

pub fn is_on() -> bool {
    std::env::var_os(SWITCH).is_some()
}

#[test]
fn the_fallbacks_draw_the_same_under_its_limits() {
    let mut tests = std::process::Command::new(std::env::current_exe().unwrap());
    tests.env(SWITCH, "1").args([
        "lighting::",
        "shadows::",
        "water::",
        "layers::",
        "debug_views::",
        "atlases::",
        "hardware_borders",
        "a_switch",
        "on_webgl2",
        "--skip=water::depth::",
        "--skip=order_independent",
        "--skip=deferred_camera",
        "--skip=in_a_trough",
    ]);
    let output = tests.output().unwrap();
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stdout)
    );
}
