// What this crate's materials know about the frame and the view. Mirrors `material/frame.rs`.
#define_import_path bevy_texel::frame

// Bevy shows its lights to fragment shaders alone, so vertex shaders get this list.
struct ListedLight {
    // A local light's position and inverse square range; or the way to a directional one, and -1.
    position: vec4<f32>,
    color: vec3<f32>,
    // The lane of the varyings in which it is kept apart to be shadowed, or 4 for none.
    lane: u32,
    // The cone's falloff is `saturate(dot(cone.xyz, to_light) + cone.w)` squared.
    cone: vec4<f32>,
    // Bevy's index, 1 for a spot light, and 1 if it lights lightmapped meshes.
    source: vec4<u32>,
}

const FEW: u32 = 8u;

struct Frame {
    // Virtual time.
    seconds: u32,
    fraction: f32,
    light_count: u32,
    // How many of `few` are in use; above `FEW`, the lights must be found through the clusters.
    few_count: u32,
    // The shadow filter's width in taps and its softness; then the same right of the divider.
    shadow: vec4<f32>,
    debug_area: vec4<f32>,
    debug_mode: u32,
    divider: f32,
    // The first lights of the list are the shadowed ones, in lane order.
    shadowed_count: u32,
    // The point and spot lights in view, where they are few and none has shadows.
    few: array<ListedLight, FEW>,
    lights: array<ListedLight, 56>,
}

@group(1) @binding(0) var<uniform> frame: Frame;
@group(1) @binding(1) var split_shadow_sampler: sampler_comparison;

// Two values that grow steadily with time. Mirrors `material/motion.rs`.
struct Motion {
    // The start and the growth in a second, in units of 2⁻³¹, so that overflow wraps them at 2.
    wrapping: vec4<u32>,
    // The speed; then the speed again for values that may not wrap.
    speed: vec4<f32>,
    origin: vec4<f32>,
}

fn motion_now(motion: Motion) -> vec2<f32> {
    let wrapped = vec2<f32>(motion.wrapping.xy + motion.wrapping.zw * frame.seconds) / 2147483648.0;
    let unwrapped = motion.origin.xy + motion.speed.zw * f32(frame.seconds);
    return wrapped + unwrapped + motion.speed.xy * frame.fraction;
}
