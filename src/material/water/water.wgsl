#import bevy_pbr::{
    forward_io::Vertex,
    mesh_view_bindings as scene,
    mesh_view_bindings::view,
    view_transformations::{depth_ndc_to_view_z, position_world_to_clip},
}
#import bevy_texel::{
    bindings as maps,
    bindings::{Coordinates, UvLayer, material, read_map, transformed},
    frame::motion_now,
    geometry,
    lighting,
    mesh,
}

const TAU: f32 = 6.283185307;

struct Varyings {
    @builtin(position) position: vec4<f32>,
    @location(0) offset: vec3<f32>,
    @location(1) @interpolate(flat) instance: vec3<u32>,
    @location(2) normal: vec3<f32>,
    // The mesh's UVs, then those of the colour map.
    @location(3) uvs: vec4<f32>,
    @location(4) ripple_uvs: vec4<f32>,
    // How far each wave has run, in cycles.
    @location(5) @interpolate(flat) wave_phases: vec4<f32>,
}

fn wave(index: u32, place: vec2<f32>, phases: vec4<f32>) -> vec3<f32> {
    let shape = material.waves[index].shape;
    let angle = TAU * fract(dot(shape.xy, place) - phases[index]);
    return select(vec3(0.0), shape.z * vec3(sin(angle), TAU * cos(angle) * shape.xy), index < #{WAVES}u);
}

// The waves' height, and its slope along x and z. `WaterMaterial::height_at` is the CPU's copy.
// It has no loop, since indexing the material by a variable makes a compiler copy all of it.
fn waves(place: vec2<f32>, phases: vec4<f32>) -> vec3<f32> {
    return wave(0u, place, phases) + wave(1u, place, phases) + wave(2u, place, phases) + wave(3u, place, phases);
}

fn phase(index: u32) -> f32 {
    return motion_now(material.waves[index].motion).x;
}

@vertex
fn vertex(in: Vertex) -> Varyings {
#ifdef MORPH_TARGETS
    let placed = mesh::place(in, in.instance_index, in.index);
#else
    let placed = mesh::place(in, in.instance_index, 0u);
#endif
    var out: Varyings;
    out.wave_phases = vec4(phase(0u), phase(1u), phase(2u), phase(3u));
    let position = placed.position + vec3(0.0, waves(placed.position.xz, out.wave_phases).x, 0.0);
    out.position = position_world_to_clip(position);
    out.offset = position - view.world_position;
    out.instance = placed.instance;
    out.normal = placed.normal;
    var uv = vec2(0.0);
#ifdef VERTEX_UVS_A
    uv = in.uv;
#endif
    out.uvs = vec4(uv, transformed(material.uv, uv));
    out.ripple_uvs = vec4(transformed(material.ripple_uvs[0], uv), transformed(material.ripple_uvs[1], uv));
    return out;
}

// Two copies of each layer are carried along the flow, half a cycle apart, and each is faded out
// when it jumps back.
struct Flow {
    first: vec2<f32>,
    second: vec2<f32>,
    // The second copy's share.
    blend: f32,
}

fn flow_at(uv: vec2<f32>) -> Flow {
#ifdef FLOW_MAP
    let stored = read_map(maps::specular_map, maps::specular_sampler, Coordinates(uv, uv), #{FLOW_MAP}u, material.maps[1]).rg;
    let reach = (stored * 255.0 - 128.0) / 127.0 * material.water.flow_reach;
    // Each patch is at its own point of the cycle, so the surface never fades as a whole.
    let patches = sin(uv.x * 31.0 + 2.0 * sin(uv.y * 23.0)) + sin(uv.y * 37.0 + 2.0 * sin(uv.x * 19.0));
    let phase = fract(motion_now(material.water.flow).x + 0.25 * patches);
    return Flow(reach * (0.5 - phase), reach * (0.5 - fract(phase + 0.5)), abs(1.0 - 2.0 * phase));
#else
    return Flow(vec2(0.0), vec2(0.0), 0.0);
#endif
}

fn carried(uv: vec2<f32>, layer: UvLayer, by: vec2<f32>) -> Coordinates {
    return Coordinates(uv + mat2x2(layer.matrix.xy, layer.matrix.zw) * by, uv);
}

#ifdef BINDLESS
fn read_flowing(t: u32, s: u32, uv: vec2<f32>, layer: UvLayer, flow: Flow, code: u32, slot: u32) -> vec4<f32> {
#else
fn read_flowing(t: texture_2d<f32>, s: sampler, uv: vec2<f32>, layer: UvLayer, flow: Flow, code: u32, slot: u32) -> vec4<f32> {
#endif
#ifdef FLOW_MAP
    let first = read_map(t, s, carried(uv, layer, flow.first), code, material.maps[slot]);
    return mix(first, read_map(t, s, carried(uv, layer, flow.second), code, material.maps[slot]), flow.blend);
#else
    return read_map(t, s, Coordinates(uv, uv), code, material.maps[slot]);
#endif
}

// The slope that one ripple layer adds, in world space.
fn ripple(texel: vec4<f32>, layer: u32, offset: vec3<f32>, base: vec3<f32>, uv: vec2<f32>) -> vec3<f32> {
    let direction = maps::decode_normal(texel.rgb, material.ripples[layer]);
    let frame = geometry::tangent_frame(geometry::uv_gradients(offset, base, uv), base);
    return frame * vec3(-direction.xy / direction.z, 0.0);
}

// How far the view ray runs through water, or -1 where nothing tells.
fn thickness(in: Varyings, position: vec3<f32>, to_viewer: vec3<f32>) -> f32 {
#ifdef READS_DEPTH
    let pixel = vec2<i32>(in.position.xy);
    var depth = textureLoad(scene::depth_prepass_texture, pixel, 0);
#ifdef MULTISAMPLED
    // The farthest sample, or whatever stands in front of the water would get a shore round it.
    for (var i = 1; i < i32(textureNumSamples(scene::depth_prepass_texture)); i++) {
        depth = min(depth, textureLoad(scene::depth_prepass_texture, pixel, i));
    }
#endif
    let behind = -depth_ndc_to_view_z(max(depth, 1e-9)) - lighting::view_distance(position);
    return max(behind, 0.0) / max(dot(to_viewer, view.world_from_view[2].xyz), 1e-3);
#else
    return -1.0;
#endif
}

@fragment
fn fragment(in: Varyings) -> @location(0) vec4<f32> {
    mesh::begin_fragment(in.instance);
    let position = in.offset + view.world_position;
    let to_viewer = lighting::direction_to_viewer(in.offset);
    let base = normalize(in.normal);
    let flow = flow_at(in.uvs.xy);

    var slope = vec3(0.0);
#ifdef FIRST_RIPPLES
    let first = read_flowing(maps::normal_map, maps::normal_sampler, in.ripple_uvs.xy, material.ripple_uvs[0], flow, #{FIRST_RIPPLES}u, 4u);
    slope += ripple(first, 0u, in.offset, base, in.ripple_uvs.xy);
#endif
#ifdef SECOND_RIPPLES
    let second = read_flowing(maps::bump_map, maps::bump_sampler, in.ripple_uvs.zw, material.ripple_uvs[1], flow, #{SECOND_RIPPLES}u, 5u);
    slope += ripple(second, 1u, in.offset, base, in.ripple_uvs.zw);
#endif
#ifdef FLOW_MAP
    // The mean of two copies is flatter than one, which would show as a pulse.
    let apart = saturate(length(flow.first - flow.second) * length(material.ripple_uvs[0].matrix) * 16.0);
    slope *= mix(1.0, inverseSqrt(1.0 - 2.0 * flow.blend * (1.0 - flow.blend)), apart);
#endif
    let swell = waves(position.xz, in.wave_phases);
    let side = select(1.0, -1.0, dot(base, to_viewer) < 0.0);
    let normal = normalize(base - slope - vec3(swell.y, 0.0, swell.z)) * side;

    let steepness = abs(dot(base, to_viewer));
    var through = thickness(in, position, to_viewer);
    var shore = saturate(through * steepness / material.water.shore);
    if through < 0.0 || side < 0.0 {
        through = 0.5 * material.water.depth / max(steepness, 0.05);
        shore = 1.0;
    }
    var body = mix(material.water.deep, material.diffuse, exp2(-2.0 * through / material.water.depth));
#ifdef DIFFUSE_MAP
    body *= read_flowing(maps::diffuse_map, maps::diffuse_sampler, in.uvs.zw, material.uv, flow, #{DIFFUSE_MAP}u, 0u);
#endif

    let surface = lighting::Surface(position, in.position.xy, normal, base * side, to_viewer, material.shininess, in.instance.x);
    let lit = lighting::direct_light(surface);
    var sky = material.water.sky.rgb;
#ifdef REFLECTION
    let mirrored = reflect(-to_viewer, normal);
    // A ray that a ripple sends downwards meets more water, and then the sky.
    sky = maps::read_reflection(mirrored - 2.0 * min(dot(mirrored, surface.base_normal), 0.0) * surface.base_normal) * material.reflectivity;
#endif
    let grazing = 1.0 - saturate(dot(normal, to_viewer));
    let fresnel = (0.02 + 0.98 * grazing * grazing * grazing * grazing * grazing) * material.water.fresnel;
    let glint = material.specular * lit.specular * view.exposure;
    let scattered = body.rgb * (lit.diffuse + lighting::ambient_light(surface.pixel)) * view.exposure;
    let light = mix(scattered * body.a, sky, fresnel) + glint;
    let alpha = saturate(mix(body.a, 1.0, fresnel) + max(glint.r, max(glint.g, glint.b)));

    var color = lighting::finish(vec4(light / max(alpha, 1e-4), alpha * shore), surface);
#ifdef DEBUG_VIEWS
    color = mesh::debug_color(color, in.position.xy, normal, in.uvs.zw);
#endif
    return mesh::end_fragment(in.position, in.instance, color, false);
}
