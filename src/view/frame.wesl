// What this crate's materials know about the frame and the view. Mirrors `frame.rs`, which
// adds the constants.

// Bevy shows its lights to fragment shaders alone, so vertex shaders get this list.
struct ListedLight {
    // A local light's position and inverse square range; or the way to a directional one, and -1.
    position: vec4<f32>,
    color: vec3<f32>,
    // The lane of the varyings in which it is kept apart to be shadowed, or `LANES` for none.
    lane: u32,
    // The cone's falloff is `saturate(dot(cone.xyz, to_light) + cone.w)` squared.
    cone: vec4<f32>,
    // Bevy's index, 1 for a spot light, 1 if it lights lightmapped meshes, and its radius as bits.
    source: vec4<u32>,
}

// A point or spot light without shadows or a radius. Its members are as above.
struct PlainLight {
    position: vec4<f32>,
    color: vec3<f32>,
    lights_lightmaps: u32,
    cone: vec4<f32>,
}

struct Frame {
    // Virtual time.
    seconds: u32,
    fraction: f32,
    light_count: u32,
    plain_count: u32,
    // The shadow filter's width in taps and its softness; then the same right of the divider.
    shadow: vec4<f32>,
    debug_area: vec4<f32>,
    debug_mode: u32,
    divider: f32,
    // The first lights of the list are the shadowed ones, in lane order.
    shadowed_count: u32,
    // Above `MOST_OTHERS`, both lists are empty and the lights must be found through the clusters.
    other_count: u32,
    // The side of the maps of directional and spot lights.
    shadow_map_size: f32,
    // So many of the plain lights, a multiple of four, are point lights that reach much of the view.
    wide_count: u32,
    // The virtual seconds since the frame before.
    delta: f32,
    skybox_brightness: f32,
    // A quaternion.
    to_skybox: vec4<f32>,
    // For `bevy_texel::backdrop`.
    extension: array<mat4x4<f32>, 4>,
    // The point and spot lights in view. The others are each a `ListedLight.source`.
    others: array<vec4<u32>, MOST_OTHERS>,
    plain: array<PlainLight, MOST_PLAIN>,
    lights: array<ListedLight, LIST_LENGTH>,
}

// A material that applies no `Variant` has no frame, but may still import this module's types.
@if(TEXEL_FRAME)
const GROUP: u32 = constants::TEXEL_FRAME;
@else
const GROUP: u32 = 0u;

@group(GROUP) @binding(FRAME_BINDING) var<uniform> frame: Frame;
@group(GROUP) @binding(SAMPLER_BINDING) var split_shadow_sampler: sampler_comparison;
@group(GROUP) @binding(TINTS_BINDING) var tints: texture_2d<u32>;

// Virtual time in seconds. Unlike Bevy's `globals`, it is the same in every pass.
fn time() -> f32 {
    return f32(frame.seconds) + frame.fraction;
}

// Two values that grow steadily with time. Mirrors `material/motion.rs`.
struct MotionData {
    // The start and the growth in a second, in units of 2⁻³¹, so that overflow wraps them at 2.
    wrapping: vec4<u32>,
    // The speed; then the speed again for values that may not wrap.
    speed: vec4<f32>,
    origin: vec4<f32>,
}

fn motion_now(motion: MotionData) -> vec2<f32> {
    let wrapped = vec2<f32>(motion.wrapping.xy + motion.wrapping.zw * frame.seconds) / 2147483648.0;
    let unwrapped = motion.origin.xy + motion.speed.zw * f32(frame.seconds);
    return wrapped + unwrapped + motion.speed.xy * frame.fraction;
}
