// The steps of terrain, which `entry.wesl` calls in order. An extension changes what one step gives
// before it calls the next. The same calls serve the main pass, prepasses and shadow maps.
import bevy_pbr::{
    lightmap::lightmap,
    render::{mesh_view_bindings::view, view_transformations::position_world_to_clip},
};
import bevy_texel::{
    debug,
    environment,
    geometry,
    lighting,
    maps,
    maps::Coordinates,
    mesh,
    mesh::{Vertex, WorldVertex},
    output,
    output::Output,
    reflectance::widened,
    terrain_bindings as bindings,
    terrain_bindings::material,
    terrain_layers::{Spot, ground_at},
};

// Under MSAA a pixel's centre may lie outside its triangle, so values come from the centroid. `offset`
// and `uvs` do not, for exact derivatives.
struct Varyings {
    @builtin(position) @invariant position: vec4<f32>,
    // The world position less the camera's.
    @location(0) offset: vec3<f32>,
    @location(1) @interpolate(flat) instance: vec4<u32>,
    @location(2) @interpolate(perspective, centroid) normal_and_y: vec4<f32>,
    @location(3) @interpolate(flat) tint: vec3<f32>,
    // Both UV sets.
    @location(4) uvs: vec4<f32>,
    @location(5) @interpolate(perspective, centroid) inner_uvs: vec4<f32>,
    @if(VERTEX_COLORS) @location(6) @interpolate(perspective, centroid) color: vec4<f32>,
    // Free for the extension.
    @if(EXTENDED) @location(7) custom: vec4<f32>,
    // The vertex's motion, and its clip z before any clamp.
    @if(PREPASS_PIPELINE) @location(8) motion_and_depth: vec4<f32>,
    @if(MEND_CENTROID) @location(14) @interpolate(perspective, centroid) one: f32,
}

// What values at the centroid must be multiplied by; `Variant::apply` says why.
fn centroid_scale(in: Varyings) -> f32 {
    @if(MEND_CENTROID) return 1.0 / in.one;
    @else return 1.0;
}

// Step 1: the vertex in the world. Pass `in.instance_index` and `in.index` straight from the entry
// point's input, as DirectX needs.
fn place(in: Vertex, instance_index: u32, vertex_index: u32) -> WorldVertex {
    return mesh::to_world(in, instance_index, vertex_index);
}

// Step 2: the vertex on the screen.
fn project(vertex: WorldVertex) -> Varyings {
    var out: Varyings;
    out.position = position_world_to_clip(vertex.position);
    out.offset = vertex.position - view.world_position;
    out.instance = vertex.instance;
    out.normal_and_y = vec4(vertex.normal, vertex.position.y);
    out.tint = vertex.tint.rgb;
    out.uvs = vec4(vertex.uv, vertex.uv_b);
    out.inner_uvs = out.uvs;
    @if(VERTEX_COLORS) out.color = vertex.color;
    @if(MEND_CENTROID) out.one = 1.0;
    @if(PREPASS_PIPELINE) out.motion_and_depth = vec4(vertex.motion, out.position.z);
    @if(UNCLIPPED_DEPTH_ORTHO_EMULATION) out.position.z = min(out.position.z, 1.0);
    return out;
}

// The ground at one fragment. Colours are linear.
struct Inputs {
    color: vec3<f32>,
    specular: vec3<f32>,
    shininess: f32,
    // The variance of the normals within the pixel, which widens highlights.
    spread: f32,
    // In world space. Shadows are looked up along `base_normal`.
    normal: vec3<f32>,
    base_normal: vec3<f32>,
    to_viewer: vec3<f32>,
    // The mip level, for the debug view.
    level: f32,
    // Set it to leave a hole.
    cut_out: bool,
}

// Step 3: reads and mixes the layers.
fn read_inputs(in: Varyings) -> Inputs {
    let scale = centroid_scale(in);
    let to_viewer = geometry::direction_to_viewer(in.offset);
    @if(FACE_NORMALS) let base = geometry::face_normal(in.offset, to_viewer);
    @else let base = normalize(in.normal_and_y.xyz);

    var paint = vec4(0.0);
    var tint = in.tint;
    @if(SPLAT_MAP)
    paint = bindings::read_splat_map(maps::Uvs(Coordinates(in.inner_uvs.xy * scale, in.uvs.xy), Coordinates(in.inner_uvs.zw * scale, in.uvs.zw)));
    @if(VERTEX_COLORS && VERTEX_PAINT) paint = in.color * scale;
    @elif(VERTEX_COLORS) tint *= in.color.rgb * scale;

    let curvature = geometry::spread_in_pixel(base);
    let spot = Spot(in.offset + view.world_position, mat2x3(dpdx(in.offset), dpdy(in.offset)), base);
    let ground = ground_at(spot, in.normal_and_y.w * scale, paint);
    // The tilt is the slope of a height above the surface, so only its part along the surface counts.
    let normal = normalize(base + ground.tilt - base * dot(ground.tilt, base));
    return Inputs(ground.color * tint, material.specular, ground.shininess, ground.spread + curvature, normal, base, to_viewer, ground.level, false);
}

fn surface_of(in: Varyings, inputs: Inputs) -> lighting::Surface {
    let position = in.offset + view.world_position;
    return lighting::Surface(position, in.position.xy, inputs.normal, inputs.base_normal, inputs.to_viewer, widened(inputs.shininess, inputs.spread), mesh::mesh_flags(in.instance));
}

// Step 4: the lit and exposed colour.
fn apply_lighting(in: Varyings, inputs: Inputs) -> vec4<f32> {
    @if(PREPASS_PIPELINE) {
        return vec4(inputs.color, 1.0);
    } @else {
        let surface = surface_of(in, inputs);
        let lit = lighting::direct_light(surface);
        var diffuse = lit.diffuse + lighting::ambient_light(surface.pixel);
        @if(LIGHTMAP && VERTEX_UVS_B)
        diffuse += lightmap(in.inner_uvs.zw * centroid_scale(in), material.lightmap_exposure, mesh::mesh_index(in.instance));
        var color = inputs.color * diffuse + inputs.specular * lit.specular;
        @if(INDIRECT_LIGHT) color += environment::indirect_light(surface, inputs.color, inputs.color, inputs.specular, 0.0, vec3(1.0));
        return vec4(color * view.exposure, 1.0);
    }
}

// Step 5: adds the flash, fog and tonemapping, and drops what is cut out.
fn finish(in: Varyings, inputs: Inputs, lit: vec4<f32>) -> Output {
    @if(PREPASS_PIPELINE) {
        output::cut(in.position, in.instance, inputs.cut_out);
        return output::prepass_output(in.offset + view.world_position, in.motion_and_depth.xyz, inputs.normal, in.motion_and_depth.w);
    } @else {
        var color = lighting::finish(vec4(mesh::flashed(lit.rgb, 1.0, in.instance), lit.a), surface_of(in, inputs));
        @if(DEBUG_VIEWS) color = debug::debug_color(color, in.position.xy, inputs.normal, inputs.level);
        output::cut(in.position, in.instance, inputs.cut_out);
        return output::color_output(in.position, color);
    }
}
