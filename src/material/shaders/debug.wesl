// The debug views that materials draw. `MIP_COLORS` comes from `material/plugin.rs`.

import bevy_texel::frame::frame;

// The `normals` or `mip-level` view of a fragment, or else `color`. `level` is below 0 on a surface
// that has no map.
fn debug_color(color: vec4<f32>, pixel: vec2<f32>, normal: vec3<f32>, level: f32) -> vec4<f32> {
    var colors = MIP_COLORS;
    var shown = select(colors[min(u32(level + 0.5), 7u)], vec3(0.05), level < 0.0);
    if frame.debug_mode == 2u {
        // The target encodes sRGB, so this decodes it, and the picture holds 0.5 * n + 0.5.
        let stored = normal * 0.5 + 0.5;
        shown = select(pow((stored + 0.055) / 1.055, vec3(2.4)), stored / 12.92, stored <= vec3(0.04045));
    }
    let within = all(pixel >= frame.debug_area.xy) && all(pixel < frame.debug_area.zw);
    return select(color, vec4(shown, 1.0), within && frame.debug_mode != 0u);
}
