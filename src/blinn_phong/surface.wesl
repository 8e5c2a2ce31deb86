// A point on a Blinn-Phong surface, and its normal. The constants for `has` come from `render.rs`.

import bevy_pbr::render::mesh_types::MESH_FLAGS_SIGN_DETERMINANT_MODEL_3X3_BIT;
import bevy_texel::{
    blinn_phong_bindings as bindings,
    blinn_phong_bindings::material,
    frame::frame,
    geometry,
    geometry::Corner,
    maps,
    maps::{Coordinates, Uvs},
};

struct SurfacePoint {
    // In world space.
    position: vec3<f32>,
    // The position less the camera's.
    offset: vec3<f32>,
    to_viewer: vec3<f32>,
    normal: vec3<f32>,
    tangent: vec4<f32>,
    // After the material's UV transform.
    uvs: Uvs,
    // The same at one corner of the triangle, where a map needs them.
    corner_offset: vec3<f32>,
    corner_uvs: Uvs,
    // The diffuse colour times the vertex colours and the tint.
    color: vec4<f32>,
    // -1 on the back of a double-sided surface.
    side: f32,
}

// The material's features, as the vertex stage has passed them on.
var<private> passed_features: u32;

// WebGPU wants a branch round a texture lookup to depend on uniforms alone. But Mesa 22 can crash
// on a branch that depends on the material's uniform alone.
fn has(feature: u32) -> bool {
    @if(BINDLESS || OLD_LAVAPIPE) return (passed_features & feature) != 0u;
    @else return (material.features & feature) != 0u;
}

// A mirrored mesh, and a mirror's camera, each swap front and back.
fn side_of(is_front: bool, mesh_flags: u32) -> f32 {
    @if(DOUBLE_SIDED) {
        let upright = (mesh_flags & MESH_FLAGS_SIGN_DETERMINANT_MODEL_3X3_BIT) != 0u;
        return select(-1.0, 1.0, (is_front == upright) != (constants::DOUBLE_SIDED == 2));
    } @else {
        return 1.0;
    }
}

// The normal of the front, before any map.
fn front_normal(in: SurfacePoint) -> vec3<f32> {
    @if(FACE_NORMALS) return geometry::face_normal(in.offset, in.to_viewer) * in.side;
    @else return normalize(in.normal);
}

fn gradients_at(in: SurfacePoint, base: vec3<f32>, here: Coordinates, corner: Coordinates) -> mat2x3<f32> {
    return geometry::steady_uv_gradients(in.offset, base, here.gradient, Corner(in.corner_offset, corner.gradient));
}

// The slope in world space, and the variance of the slopes that the mips have lost.
// Differences are taken in the texture, not between pixels, which would give 2×2 blocks.
@if(BUMP_MAP)
fn bump_slope(in: SurfacePoint, base: vec3<f32>) -> vec4<f32> {
    let at = bindings::bump_map_coordinates(in.uvs);
    let size = bindings::size_of_bump_map();
    let step = max(1.0 / size, 0.5 * fwidth(at.gradient));
    let around = mat4x4(
        bindings::read_bump_map_near(at, vec2(step.x, 0.0)),
        bindings::read_bump_map_near(at, vec2(-step.x, 0.0)),
        bindings::read_bump_map_near(at, vec2(0.0, step.y)),
        bindings::read_bump_map_near(at, vec2(0.0, -step.y)),
    );
    let rise = vec2(around[0].r - around[1].r, around[2].r - around[3].r);
    let gradients = gradients_at(in, base, at, bindings::bump_map_coordinates(in.corner_uvs)) * material.bump_depth;
    let steepness = 0.5 * dot(vec2(dot(gradients[0], gradients[0]), dot(gradients[1], gradients[1])), size * size);
    let lost = select(0.0, maps::lost_slopes(around * vec4(0.25)) * steepness, has(HAS_BUMP_SPREAD));
    return vec4(gradients * (0.5 * rise / step), lost);
}

// The normal of the side that is seen, with the normal and bump maps. `w` is the variance of the
// normals that their mips have averaged away.
fn mapped_normal(in: SurfacePoint, base: vec3<f32>) -> vec4<f32> {
    var normal = base;
    var spread = 0.0;
    @if(NORMAL_MAP) {
        let at = bindings::normal_map_coordinates(in.uvs);
        var direction = maps::decode_normal(bindings::read_normal_map_at(at), material.normal);
        @if(!MESH_TANGENTS) var gradients = gradients_at(in, base, at, bindings::normal_map_coordinates(in.corner_uvs));
        // Tangents follow the mesh's own UVs, so those that are made here do too.
        if has(TURNS_NORMALS) {
            let down = vec2(1.0, -1.0);
            direction = vec4((direction.xy * down) * maps::matrix_of(bindings::stored().normal_turn) * down, direction.zw);
            @if(!MESH_TANGENTS) gradients = gradients * maps::matrix_of(bindings::stored().to_mesh_gradients);
        }
        // MikkTSpace asks for the interpolated vectors as they are, not normalised.
        @if(MESH_TANGENTS) let axes = mat3x3(in.tangent.xyz, cross(in.normal, in.tangent.xyz) * in.tangent.w, in.normal);
        @else let axes = geometry::tangent_frame(gradients, base);
        normal = normalize(axes * direction.xyz);
        spread = direction.w;
    }
    @if(BUMP_MAP) {
        let slope = bump_slope(in, base);
        normal = geometry::tilted(normal, base, slope.xyz);
        spread += slope.w;
    }
    return vec4(normal * in.side, spread);
}

// The way back to where the scrolling maps had this point of them in the frame before.
fn scroll_motion(in: SurfacePoint) -> vec3<f32> {
    let is_second = has(SCROLLS_SECOND_SET);
    let uv = select(in.uvs.first.gradient, in.uvs.second.gradient, is_second);
    let corner = Corner(in.corner_offset, select(in.corner_uvs.first.gradient, in.corner_uvs.second.gradient, is_second));
    let normal = geometry::face_normal(in.offset, in.to_viewer);
    let gradients = geometry::steady_uv_gradients(in.offset, normal, uv, corner);
    let area = dot(normal, cross(gradients[0], gradients[1]));
    let shift = material.uv.motion.speed.xy * frame.delta;
    let way = cross(gradients[1] * shift.x - gradients[0] * shift.y, normal) / area;
    return select(vec3(0.0), way, has(SCROLLS_FIRST_SET | SCROLLS_SECOND_SET) & (abs(area) > 0.0));
}
