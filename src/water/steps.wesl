// The steps of water, which `entry.wesl` calls in order. An extension changes what one step gives
// before it calls the next.

import bevy_pbr::render::{
    mesh_view_bindings::{lights, view},
    view_transformations::position_world_to_clip,
};
import bevy_texel::{
    backdrop,
    debug,
    environment,
    frame::motion_now,
    geometry,
    geometry::Corner,
    lighting,
    maps,
    maps::{Coordinates, UvData, Uvs, transformed},
    mesh,
    mesh::{Vertex, WorldVertex},
    output,
    output::Output,
    reflectance::widened,
    water_bindings as bindings,
    water_bindings::material,
    water_foam,
    water_waves as waves,
};

struct Varyings {
    @builtin(position) @invariant position: vec4<f32>,
    @location(0) offset: vec3<f32>,
    @location(1) @interpolate(flat) instance: vec4<u32>,
    @location(2) @interpolate(perspective, centroid) normal: vec3<f32>,
    // The mesh's UVs, then those of the colour map.
    @location(3) uvs: vec4<f32>,
    @location(4) ripple_uvs: vec4<f32>,
    @location(5) wave_cycles: vec4<f32>,
    @location(6) @interpolate(flat) tint: vec4<f32>,
    // Free for the extension.
    @if(EXTENDED) @location(7) custom: vec4<f32>,
    // One corner of the triangle, which steadies the ripples of a large lake.
    @location(8) @interpolate(flat) corner_offset: vec3<f32>,
    @location(9) @interpolate(flat) corner_ripple_uvs: vec4<f32>,
    // Under MSAA a pixel's centre may lie outside its triangle.
    @if(CENTROID) @location(10) @interpolate(perspective, centroid) inner_uvs: vec4<f32>,
    @if(CENTROID) @location(11) @interpolate(perspective, centroid) inner_ripple_uvs: vec4<f32>,
    @if(MEND_CENTROID) @location(14) @interpolate(perspective, centroid) one: f32,
}

// What values at the centroid must be multiplied by; `Variant::apply` says why.
fn centroid_scale(in: Varyings) -> f32 {
    @if(MEND_CENTROID) return 1.0 / in.one;
    @else return 1.0;
}

// How far `place` has moved the vertex sideways.
var<private> swayed: vec2<f32>;

// Step 1: the vertex in the world, moved by the waves. Pass `in.instance_index` and `in.index`
// straight from the entry point's input, as DirectX needs.
fn place(in: Vertex, instance_index: u32, vertex_index: u32) -> WorldVertex {
    var vertex = mesh::to_world(in, instance_index, vertex_index);
    bindings::select_material(mesh::material_slot(vertex.instance));
    let shift = waves::swell_at(waves::cycles_at(vertex.position.xz)).shift;
    vertex.position += shift;
    swayed = shift.xz;
    return vertex;
}

// Step 2: the vertex on the screen.
fn project(vertex: WorldVertex) -> Varyings {
    var out: Varyings;
    out.position = position_world_to_clip(vertex.position);
    out.offset = vertex.position - view.world_position;
    out.instance = vertex.instance;
    out.normal = vertex.normal;
    @if(MEND_CENTROID) out.one = 1.0;
    out.uvs = vec4(vertex.uv, transformed(material.uv, vertex.uv));
    out.ripple_uvs = vec4(transformed(material.ripple_uvs[0], vertex.uv), transformed(material.ripple_uvs[1], vertex.uv));
    out.wave_cycles = waves::cycles_at(vertex.position.xz - swayed);
    out.tint = vertex.tint;
    out.corner_offset = out.offset;
    out.corner_ripple_uvs = out.ripple_uvs;
    @if(CENTROID) {
        out.inner_uvs = out.uvs;
        out.inner_ripple_uvs = out.ripple_uvs;
    }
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

fn flow_at(at: Coordinates) -> Flow {
    @if(FLOW_MAP) {
        let uv = at.uv;
        let stored = bindings::read_flow_map(maps::on_both_sets(at)).rg;
        let reach = (stored * 255.0 - 128.0) / 127.0 * material.flow_reach;
        // Each patch is at its own point of the cycle, so the surface never fades as a whole.
        let patches = sin(uv.x * 31.0 + 2.0 * sin(uv.y * 23.0)) + sin(uv.y * 37.0 + 2.0 * sin(uv.x * 19.0));
        let phase = fract(motion_now(material.flow).x + 0.25 * patches);
        return Flow(reach * (0.5 - phase), reach * (0.5 - fract(phase + 0.5)), abs(1.0 - 2.0 * phase));
    } @else {
        return Flow(vec2(0.0), vec2(0.0), 0.0);
    }
}

fn carried(at: Coordinates, transform: UvData, by: vec2<f32>) -> Uvs {
    var moved = at.uv;
    @if(FLOW_MAP) moved += maps::matrix_of(transform.matrix) * by;
    return maps::on_both_sets(Coordinates(moved, at.gradient));
}

// Without a flow the second copy is unused, so the compiler drops its lookup.
fn blended(first: vec4<f32>, second: vec4<f32>, flow: Flow) -> vec4<f32> {
    @if(FLOW_MAP) return mix(first, second, flow.blend);
    @else return first;
}

// The slope that one ripple layer adds, in world space, and the variance that its mips have lost.
fn ripple(texel: vec4<f32>, layer: u32, offset: vec3<f32>, base: vec3<f32>, uv: vec2<f32>, corner: Corner) -> vec4<f32> {
    let direction = maps::decode_normal(texel, material.ripples[layer]);
    let frame = geometry::tangent_frame(geometry::steady_uv_gradients(offset, base, uv, corner), base);
    return vec4(frame * vec3(-direction.xy / direction.z, 0.0), direction.w);
}

// What is seen through the water at one fragment.
struct Beyond {
    // Where that is in the picture. It is of no use if something in front of the water has a part in it.
    pixel: vec2<f32>,
    is_clear: bool,
    // How far the ray runs through the water, bent and unbent; or -1 where nothing tells.
    through: f32,
    straight_through: f32,
}

// `tilt` is the normal less `up`, which is the still surface's normal on the side that is seen.
fn look_through(in: Varyings, to_viewer: vec3<f32>, up: vec3<f32>, tilt: vec3<f32>) -> Beyond {
    var beyond = Beyond(in.position.xy, true, -1.0, -1.0);
    @if(BACKDROP_DEPTH) {
        // The farthest sample, or whatever stands in front of the water would get a shore round it.
        let depths = backdrop::depth_range_at(in.position.xy);
        let through = max(dot(in.offset - backdrop::offset_at(in.position.xy, depths.x), to_viewer), 0.0);
        beyond = Beyond(in.position.xy, depths.y <= in.position.z, through, through);
        @if(REFRACTION && BACKDROP_COLOR) {
            let pixel = backdrop::pixel_of(in.offset - (to_viewer + tilt * material.refraction) * min(through, material.depth));
            let way = in.offset - backdrop::offset_at(pixel, backdrop::depth_range_at(pixel).y);
            if dot(way, up) > 0.0 {
                beyond = Beyond(pixel, true, length(way), through);
            }
        }
    }
    return beyond;
}

// 1 if the side that `base` points to is seen, or else -1. A crest may be higher than the eye, so
// among waves it goes by the triangle.
fn side_seen(in: Varyings, base: vec3<f32>, to_viewer: vec3<f32>) -> f32 {
    @if(HAS_WAVES) {
        let face = cross(dpdy(in.offset), dpdx(in.offset));
        return select(1.0, -1.0, (dot(face, base) < 0.0) != (dot(face, to_viewer) < 0.0));
    } @else {
        return select(1.0, -1.0, dot(base, to_viewer) < 0.0);
    }
}

// The water at one fragment. Colours are linear.
struct Inputs {
    // The colour and opacity of the water itself, at this depth.
    color: vec4<f32>,
    specular: vec3<f32>,
    shininess: f32,
    // The variance of the normals within the pixel, which widens glints and blurs reflections.
    spread: f32,
    // In world space, on the side that is seen. Shadows are looked up along `base_normal`.
    normal: vec3<f32>,
    base_normal: vec3<f32>,
    to_viewer: vec3<f32>,
    // From 0 at the shore to 1 where the water has faded in.
    shore: f32,
    // The foam's colour, and how much of the water it hides.
    foam: vec4<f32>,
    beyond: Beyond,
    // Set it to leave a hole.
    cut_out: bool,
}

// Step 3: reads the maps and the depth.
fn read_inputs(in: Varyings) -> Inputs {
    bindings::select_material(mesh::material_slot(in.instance));
    let position = in.offset + view.world_position;
    let to_viewer = geometry::direction_to_viewer(in.offset);
    let base = normalize(in.normal);
    @if(CENTROID) let inner = mat2x4(in.inner_uvs, in.inner_ripple_uvs) * centroid_scale(in);
    @else let inner = mat2x4(in.uvs, in.ripple_uvs);
    let flow = flow_at(Coordinates(inner[0].xy, in.uvs.xy));

    var slope = vec4(0.0);
    @if(FIRST_RIPPLES) {
        let first_at = Coordinates(inner[1].xy, in.ripple_uvs.xy);
        let first = blended(
            bindings::read_first_ripples(carried(first_at, material.ripple_uvs[0], flow.first)),
            bindings::read_first_ripples(carried(first_at, material.ripple_uvs[0], flow.second)),
            flow,
        );
        slope += ripple(first, 0u, in.offset, base, in.ripple_uvs.xy, Corner(in.corner_offset, in.corner_ripple_uvs.xy));
    }
    @if(SECOND_RIPPLES) {
        let second_at = Coordinates(inner[1].zw, in.ripple_uvs.zw);
        let second = blended(
            bindings::read_second_ripples(carried(second_at, material.ripple_uvs[1], flow.first)),
            bindings::read_second_ripples(carried(second_at, material.ripple_uvs[1], flow.second)),
            flow,
        );
        slope += ripple(second, 1u, in.offset, base, in.ripple_uvs.zw, Corner(in.corner_offset, in.corner_ripple_uvs.zw));
    }
    @if(FLOW_MAP) {
        // The mean of two copies is flatter than one, which would show as a pulse.
        let apart = saturate(length(flow.first - flow.second) * length(material.ripple_uvs[0].matrix) * 16.0);
        slope = vec4(slope.xyz * mix(1.0, inverseSqrt(1.0 - 2.0 * flow.blend * (1.0 - flow.blend)), apart), slope.w);
    }
    let swell = waves::swell_at(in.wave_cycles);
    let side = side_seen(in, base, to_viewer);
    let rise = waves::slope_of(swell);
    let swollen = base - vec3(rise.x, 0.0, rise.y);
    let normal = normalize(swollen - slope.xyz) * side;
    // Where mips record nothing, the change from pixel to pixel is the best guess at the ripples' share.
    let spread = slope.w + geometry::spread_in_pixel(swollen - slope.xyz * (1.0 - material.ripples[0].range.w));

    let steepness = abs(dot(base, to_viewer));
    let beyond = look_through(in, to_viewer, base * side, normal - base * side);
    var through = beyond.through;
    // Seen from as low as the crests, a wave is still as solid as it is thick.
    var shore = saturate(beyond.straight_through * max(steepness, 0.05) / material.shore);
    if through < 0.0 || side < 0.0 {
        through = 0.5 * material.depth / max(steepness, 0.05);
        shore = 1.0;
    }
    let map_at = Coordinates(inner[0].zw, in.uvs.zw);
    let map = blended(
        bindings::read_diffuse_map(carried(map_at, material.uv, flow.first)),
        bindings::read_diffuse_map(carried(map_at, material.uv, flow.second)),
        flow,
    );
    let body = mix(material.deep, material.shallow, exp2(-2.0 * through / material.depth)) * map * vec4(in.tint.rgb, 1.0);
    var foam = vec4(0.0);
    @if(FOAM) foam = water_foam::foam_at(position, in.offset, base, swell.shift.y);
    return Inputs(body, material.specular, material.shininess, spread, normal, base * side, to_viewer, shore, foam, beyond, false);
}

fn surface_of(in: Varyings, inputs: Inputs) -> lighting::Surface {
    let position = in.offset + view.world_position;
    return lighting::Surface(position, in.position.xy, inputs.normal, inputs.base_normal, inputs.to_viewer, widened(inputs.shininess, inputs.spread), mesh::mesh_flags(in.instance));
}

// A white surface is this bright, once exposed, under the least light that counts as day.
const DAY: f32 = 0.3;

// How much of its daytime colour the sky has. A sun adds less as it nears the horizon, and nothing once
// it is well below, unless it shines on water that is not level.
fn daylight(surface: lighting::Surface, ambient: vec3<f32>) -> vec3<f32> {
    var light = ambient;
    if lights.n_directional_lights > 0u {
        var i = 0u;
        loop {
            let sun = &lights.directional_lights[i];
            let elevation = max((*sun).direction_to_light.y, dot((*sun).direction_to_light, surface.base_normal) - abs(surface.base_normal.y));
            let share = smoothstep(-0.1, 0.2, elevation);
            light += (*sun).color.rgb * lighting::through_atmosphere(i, surface.position) * (share * share * 0.318309886);
            continuing { i++; break if i >= lights.n_directional_lights; }
        }
    }
    return saturate(light * (view.exposure / DAY));
}

// The scene that a ray meets, over the `sky` that it would meet otherwise. Nothing tells how far it
// runs, but the bed is near where the shore is, so ripples never tear a reflection from its thing.
fn mirrored_scene(in: Varyings, inputs: Inputs, ray: vec3<f32>, sky: vec3<f32>) -> vec3<f32> {
    let through = inputs.beyond.straight_through;
    let longest = 0.2 * length(in.offset);
    let run = select(min(0.5 * through, longest), 0.25 * longest, through < 0.0);
    let scene = backdrop::mirrored(in.offset, ray * run);
    return scene.rgb + sky * (1.0 - scene.a);
}

// Step 4: the lit and exposed colour, with what the water mirrors.
fn apply_lighting(in: Varyings, inputs: Inputs) -> vec4<f32> {
    let surface = surface_of(in, inputs);
    let body = inputs.color;
    let lit = lighting::direct_light(surface);
    // A ray that a ripple sends downwards meets more water, and then the sky.
    var mirrored = reflect(-inputs.to_viewer, inputs.normal);
    mirrored -= 2.0 * min(dot(mirrored, inputs.base_normal), 0.0) * inputs.base_normal;
    var around = environment::Surroundings(vec3(0.0), vec3(0.0));
    @if(INDIRECT_LIGHT) around = environment::surroundings(surface, mirrored);
    let ambient = lighting::ambient_light(surface.pixel) + around.diffuse;
    let day = daylight(surface, ambient);
    @if(SPHERE_MAP)
    var sky = bindings::read_sphere_map_mirrored(mirrored, material.blur, inputs.spread).rgb * material.reflectivity * day;
    @elif(CUBE_MAP && MIRRORS_SKYBOX)
    var sky = bindings::read_cube_map_mirrored(mirrored, material.blur, inputs.spread).rgb * material.reflectivity;
    @elif(CUBE_MAP)
    var sky = bindings::read_cube_map_mirrored(mirrored, material.blur, inputs.spread).rgb * material.reflectivity * day;
    // Outside every probe there may be nothing to mirror.
    @else
    var sky = select(material.sky * day, around.mirrored * view.exposure, any(around.mirrored > vec3(0.0)));
    @if(BACKDROP_MIRROR) sky = mirrored_scene(in, inputs, mirrored, sky);
    let grazing = 1.0 - saturate(dot(inputs.normal, inputs.to_viewer));
    let fresnel = (0.02 + 0.98 * grazing * grazing * grazing * grazing * grazing) * material.fresnel;
    let glint = inputs.specular * lit.specular * view.exposure;
    let white = (lit.diffuse + ambient) * view.exposure;
    let light = mix(body.rgb * white * body.a, sky, fresnel) + glint;
    let alpha = saturate(mix(body.a, 1.0, fresnel) + max(glint.r, max(glint.g, glint.b)));
    let water = mix(vec4(light, alpha) * inputs.shore, vec4(inputs.foam.rgb * in.tint.rgb * white, 1.0), inputs.foam.a);
    return vec4(water.rgb / max(water.a, 1e-4), water.a * in.tint.a);
}

// Step 5: adds the flash, fog, tonemapping and what shows through, and drops what is cut out.
fn finish(in: Varyings, inputs: Inputs, lit: vec4<f32>) -> Output {
    var color = lighting::finish(vec4(mesh::flashed(lit.rgb, 1.0, in.instance), lit.a), surface_of(in, inputs));
    @if(DEBUG_VIEWS)
    color = debug::debug_color(color, in.position.xy, inputs.normal, bindings::level_of_diffuse_map(in.uvs.zw));
    color = backdrop::over(color, inputs.beyond.pixel, inputs.beyond.is_clear);
    output::cut(in.position, in.instance, inputs.cut_out);
    return output::color_output(in.position, color);
}
