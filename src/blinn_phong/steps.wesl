// The steps of Blinn-Phong, which `entry.wesl` calls in order. An extension changes what one step
// gives before it calls the next. The same calls serve the main pass, prepasses and shadow maps.

import bevy_pbr::{
    lightmap::lightmap,
    render::{mesh_view_bindings::view, view_transformations::position_world_to_clip},
    transmission::specular_transmissive_light,
};
import bevy_texel::{
    blinn_phong_bindings as bindings,
    blinn_phong_bindings::material,
    blinn_phong_style as style,
    blinn_phong_surface::{
        BLENDS, HAS_BUMP_SPREAD, HAS_EMISSIVE_MAP, HAS_OCCLUSION_MAP, HAS_METAL_OR_SHEEN, HAS_NORMAL_SPREAD,
        HAS_SPECULAR_MAP, SurfacePoint, front_normal, has, mapped_normal, passed_features, scroll_motion, side_of,
    },
    debug,
    environment,
    geometry,
    gouraud,
    lighting,
    maps,
    mesh,
    mesh::{Vertex, WorldVertex},
    output,
    output::Output,
    reflectance::{highlight_width, widened},
};

// iOS and WebGL2 allow 14 of these beside `front_facing`. Under MSAA a pixel's centre may lie outside
// its triangle, so values come from the centroid. `offset` and `uvs` do not, for exact derivatives.
struct Varyings {
    @builtin(position) @invariant position: vec4<f32>,
    // The world position less the camera's, which keeps derivatives precise far from the origin.
    @location(0) offset: vec3<f32>,
    @location(1) @interpolate(flat) instance: vec4<u32>,
    @location(2) @interpolate(perspective, centroid) normal: vec3<f32>,
    // The first UV set after the material's transform, and the second before it.
    @location(3) uvs: vec4<f32>,
    @if(SMOOTH_COLOR) @location(4) @interpolate(perspective, centroid) color: vec4<f32>,
    @if(!SMOOTH_COLOR) @location(4) @interpolate(flat) color: vec4<f32>,
    // Free for the extension.
    @if(EXTENDED) @location(5) custom: vec4<f32>,
    @if(CENTROID) @location(6) @interpolate(perspective, centroid) inner_uvs: vec4<f32>,
    @if(SQUARES_LOCATION) @location(constants::SQUARES_LOCATION) uv_squares: vec4<f32>,
    @if(CORNER_LOCATION) @location(constants::CORNER_LOCATION) @interpolate(flat) corner_uvs: vec4<f32>,
    @if(CORNER_LOCATION) @location(10) @interpolate(flat) corner_offset: vec3<f32>,
    // The vertex's motion, and its clip z before any clamp.
    @if(PREPASS_PIPELINE) @location(8) motion_and_depth: vec4<f32>,
    @if(MESH_TANGENTS) @location(7) @interpolate(perspective, centroid) tangent: vec4<f32>,
    // The back's specular light is in the w of the three diffuse and specular members.
    @if(GOURAUD) @location(7) @interpolate(perspective, centroid) diffuse: vec4<f32>,
    @if(GOURAUD) @location(8) @interpolate(perspective, centroid) specular: vec4<f32>,
    @if(GOURAUD) @location(9) @interpolate(perspective, centroid) shadowed_diffuse: vec4<f32>,
    @if(GOURAUD) @location(10) @interpolate(perspective, centroid) shadowed_specular: vec4<f32>,
    @if(GOURAUD && DOUBLE_SIDED) @location(11) @interpolate(perspective, centroid) back_diffuse: vec4<f32>,
    @if(GOURAUD && DOUBLE_SIDED) @location(12) @interpolate(perspective, centroid) back_shadowed_diffuse: vec4<f32>,
    @if(GOURAUD && DOUBLE_SIDED) @location(13) @interpolate(perspective, centroid) back_shadowed_specular: vec4<f32>,
    // A bindless material is cheaper to fetch for each vertex than for each pixel.
    @if(PASSES_MATERIAL) @location(11) @interpolate(flat) specular_and_shininess: vec4<f32>,
    @if(PASSES_MATERIAL) @location(12) @interpolate(flat) emissive_and_opacity: vec4<f32>,
    @if(PASSES_MATERIAL) @location(13) @interpolate(flat) ambient_and_diffuse_map: vec4<u32>,
    @if(PASSES_MATERIAL && !GOURAUD) @location(8) @interpolate(flat) metal_and_sheen: vec4<u32>,
    @if(PASSES_MATERIAL && !GOURAUD && NORMAL_MAP) @location(9) @interpolate(flat) normal_map: vec4<u32>,
    @if(MEND_CENTROID) @location(14) @interpolate(perspective, centroid) one: f32,
}

// What values at the centroid must be multiplied by; `Variant::apply` says why.
fn centroid_scale(in: Varyings) -> f32 {
    @if(MEND_CENTROID) return 1.0 / in.one;
    @else return 1.0;
}

fn with_material(in: Varyings) -> Varyings {
    var out = in;
    out.specular_and_shininess = vec4(material.specular, material.shininess);
    out.emissive_and_opacity = vec4(material.emissive, material.opacity);
    out.ambient_and_diffuse_map = vec4(bitcast<vec3<u32>>(material.ambient), 0u);
    @if(DIFFUSE_MAP) out.ambient_and_diffuse_map.w = bindings::diffuse_map_indices;
    @if(!GOURAUD) {
        out.metal_and_sheen = vec4(bitcast<vec3<u32>>(vec3(material.metallic, material.sheen, material.cutoff)), 0u);
        @if(METALLIC_ROUGHNESS_MAP) out.metal_and_sheen.w = bindings::metallic_roughness_map_indices;
        @elif(ROUGHNESS_MAP) out.metal_and_sheen.w = bindings::roughness_map_indices;
        @if(NORMAL_MAP)
        out.normal_map = vec4(bitcast<vec3<u32>>(vec3(material.normal.strength, material.normal.range.x)), bindings::normal_map_indices);
    }
    return out;
}

// Overwrites what `select_material` has fetched, so that the compiler drops those fetches.
fn take_material(in: Varyings) {
    material.specular = in.specular_and_shininess.rgb;
    material.shininess = in.specular_and_shininess.w;
    material.emissive = in.emissive_and_opacity.rgb;
    material.opacity = in.emissive_and_opacity.w;
    material.ambient = bitcast<vec3<f32>>(in.ambient_and_diffuse_map.rgb);
    @if(DIFFUSE_MAP) bindings::diffuse_map_indices = in.ambient_and_diffuse_map.w;
    @if(!GOURAUD) {
        material.metallic = bitcast<f32>(in.metal_and_sheen.x);
        material.sheen = bitcast<f32>(in.metal_and_sheen.y);
        material.cutoff = bitcast<f32>(in.metal_and_sheen.z);
        @if(METALLIC_ROUGHNESS_MAP) bindings::metallic_roughness_map_indices = in.metal_and_sheen.w;
        @elif(ROUGHNESS_MAP) bindings::roughness_map_indices = in.metal_and_sheen.w;
        @if(NORMAL_MAP) {
            let normal = bitcast<vec3<f32>>(in.normal_map.xyz);
            material.normal.strength = normal.xy;
            material.normal.range = vec4(normal.z, 1.0 - normal.z, material.normal.range.z, f32(has(HAS_NORMAL_SPREAD)));
            bindings::normal_map_indices = in.normal_map.w;
        }
    }
}

// Step 1: the vertex in the world, bent by any wind. Pass `in.instance_index` and `in.index` straight from the entry
// point's input, as DirectX needs.
fn place(in: Vertex, instance_index: u32, vertex_index: u32) -> WorldVertex {
    let vertex = mesh::to_world(in, instance_index, vertex_index);
    bindings::select_material(mesh::material_slot(vertex.instance));
    @if(WIND) return style::blown(vertex);
    @else return vertex;
}

// Step 2: the vertex on the screen, lit if the shading is Gouraud.
fn project(vertex: WorldVertex) -> Varyings {
    var out: Varyings;
    out.position = position_world_to_clip(vertex.position);
    out.offset = vertex.position - view.world_position;
    out.instance = mesh::with_spare_bits(vertex.instance, material.features);
    out.normal = vertex.normal;
    @if(MEND_CENTROID) out.one = 1.0;
    out.uvs = vec4(maps::transformed(material.uv, vertex.uv), vertex.uv_b);
    out.color = material.diffuse * vertex.color * vertex.tint;
    @if(ALPHA_PREMULTIPLIED) out.color *= vec4(vertex.tint.aaa, 1.0);
    @if(PREPASS_PIPELINE) out.motion_and_depth = vec4(vertex.motion, out.position.z);
    @if(UNCLIPPED_DEPTH_ORTHO_EMULATION) out.position.z = min(out.position.z, 1.0);
    @if(CENTROID) out.inner_uvs = out.uvs;
    @if(SQUARES_LOCATION) out.uv_squares = maps::squares_of(out.uvs);
    @if(CORNER_LOCATION) {
        out.corner_uvs = out.uvs;
        out.corner_offset = out.offset;
    }
    @if(MESH_TANGENTS) out.tangent = vertex.tangent;
    @if(GOURAUD) {
        let to_viewer = geometry::direction_to_viewer(out.offset);
        let front = gouraud::light_vertex(vertex.position, vertex.normal, to_viewer, material.shininess);
        out.diffuse = vec4(front.diffuse, 0.0);
        out.specular = vec4(front.specular, 0.0);
        out.shadowed_diffuse = front.shadowed_diffuse;
        out.shadowed_specular = front.shadowed_specular;
        @if(DOUBLE_SIDED) {
            let back = gouraud::light_vertex(vertex.position, -vertex.normal, to_viewer, material.shininess);
            out.diffuse.w = back.specular.r;
            out.specular.w = back.specular.g;
            out.back_diffuse = vec4(back.diffuse, back.specular.b);
            out.back_shadowed_diffuse = back.shadowed_diffuse;
            out.back_shadowed_specular = back.shadowed_specular;
        }
    }
    @if(PASSES_MATERIAL) out = with_material(out);
    return out;
}

// From two values of `Varyings.uvs`: where to look up, and what to take derivatives of.
fn both_sets(uvs: vec4<f32>, gradients: vec4<f32>) -> maps::Uvs {
    var out = maps::on_both_sets(maps::Coordinates(uvs.xy, gradients.xy));
    @if(VERTEX_UVS_B)
    out.second = maps::Coordinates(maps::transformed(material.uv, uvs.zw), maps::transformed(material.uv, gradients.zw));
    return out;
}

// Step 3: where the fragment lies on the mesh and in its maps.
fn surface_point(in: Varyings, is_front: bool) -> SurfacePoint {
    bindings::select_material(mesh::material_slot(in.instance));
    passed_features = mesh::spare_bits(in.instance);
    @if(PASSES_MATERIAL) take_material(in);
    var out: SurfacePoint;
    out.position = in.offset + view.world_position;
    out.offset = in.offset;
    out.to_viewer = geometry::direction_to_viewer(in.offset);
    let scale = centroid_scale(in);
    out.normal = in.normal * scale;
    out.color = in.color;
    @if(SMOOTH_COLOR) out.color *= scale;
    out.side = side_of(is_front, mesh::mesh_flags(in.instance));
    var inner = in.uvs;
    @if(CENTROID) inner = in.inner_uvs * scale;
    @if(SQUARES_LOCATION) inner = maps::kept_inside(inner, in.uvs, in.uv_squares);
    out.uvs = both_sets(inner, in.uvs);
    @if(CORNER_LOCATION) {
        out.corner_uvs = both_sets(in.corner_uvs, in.corner_uvs);
        out.corner_offset = in.corner_offset;
    }
    @if(MESH_TANGENTS) out.tangent = in.tangent * scale;
    return out;
}

// The material at one fragment, with its maps applied. Colours are linear.
struct Inputs {
    color: vec4<f32>,
    specular: vec3<f32>,
    // Gouraud shading has used the material's own by now.
    shininess: f32,
    // The variance of the normals within the pixel, which widens highlights and blurs reflections.
    spread: f32,
    metallic: f32,
    emissive: vec3<f32>,
    // Multiplies the ambient light.
    ambient: vec3<f32>,
    // In world space, on the side that is seen. Shadows are looked up along `base_normal`.
    normal: vec3<f32>,
    base_normal: vec3<f32>,
    to_viewer: vec3<f32>,
    side: f32,
    // In a prepass: how far the maps have scrolled back to the frame before, in world space.
    motion: vec3<f32>,
    // Set it to leave a hole.
    cut_out: bool,
}

// The shininess whose roughness is `factor` times this one's.
fn roughened(shininess: f32, factor: f32) -> f32 {
    let width = max(highlight_width(shininess) * factor * factor, 0.0156);
    return 2.0 / (width * width) - 2.0;
}

// Step 4: reads the maps.
fn read_inputs(here: SurfacePoint) -> Inputs {
    var out: Inputs;
    out.color = here.color * bindings::read_diffuse_map(here.uvs);
    out.specular = material.specular;
    out.shininess = material.shininess;
    out.metallic = material.metallic;
    @if(METALLIC_ROUGHNESS_MAP) {
        let packed = bindings::read_metallic_roughness_map(here.uvs);
        out.metallic *= packed.b;
        out.shininess = roughened(material.shininess, packed.g);
    } @elif(ROUGHNESS_MAP) {
        out.shininess = roughened(material.shininess, bindings::read_roughness_map(here.uvs).r);
    }
    out.emissive = material.emissive;
    out.ambient = material.ambient;
    // Most materials have none of these, and so take one branch.
    if has(HAS_SPECULAR_MAP | HAS_EMISSIVE_MAP | HAS_OCCLUSION_MAP) {
        if has(HAS_SPECULAR_MAP) {
            out.specular *= bindings::read_specular_map(here.uvs).rgb;
        }
        if has(HAS_EMISSIVE_MAP) {
            out.emissive *= bindings::read_emissive_map(here.uvs).rgb;
        }
        if has(HAS_OCCLUSION_MAP) {
            out.ambient *= mix(1.0, bindings::read_occlusion_map(here.uvs).r, bindings::stored().occlusion_strength);
        }
    }
    let base = front_normal(here);
    let mapped = mapped_normal(here, base);
    out.normal = mapped.xyz;
    // Where mips record nothing, the change from pixel to pixel is the best guess at a map's share.
    out.spread = mapped.w + geometry::spread_in_pixel(select(mapped.xyz * here.side, base, has(HAS_NORMAL_SPREAD | HAS_BUMP_SPREAD)));
    @if(PREPASS_PIPELINE && MOTION_VECTOR_PREPASS) out.motion = scroll_motion(here);
    out.base_normal = base * here.side;
    out.to_viewer = here.to_viewer;
    out.side = here.side;
    return out;
}

fn is_cut_out(inputs: Inputs) -> bool {
    // In a prepass a partly covered pixel must not hide what is behind it.
    @if(ALPHA_TO_COVERAGE) return inputs.cut_out | (inputs.color.a < 0.99);
    @elif(ALPHA_MASK) return inputs.cut_out | (inputs.color.a < material.cutoff);
    @else return inputs.cut_out;
}

fn surface_of(in: Varyings, inputs: Inputs) -> lighting::Surface {
    // What is cut out needs no shadow lookups.
    let flags = select(mesh::mesh_flags(in.instance), 0u, is_cut_out(inputs));
    let position = in.offset + view.world_position;
    return lighting::Surface(position, in.position.xy, inputs.normal, inputs.base_normal, inputs.to_viewer, widened(inputs.shininess, inputs.spread), flags);
}

fn lightmap_uv(in: Varyings) -> vec2<f32> {
    @if(CENTROID) return in.inner_uvs.zw * centroid_scale(in);
    @else return in.uvs.zw;
}

// What shows through a thin sheet, from Bevy's copy of the scene behind it, before exposure.
@if(TINTED_TRANSMISSION)
fn transmitted_light(in: Varyings, inputs: Inputs, surface: lighting::Surface) -> vec3<f32> {
    let reflectance = mix(inputs.specular, inputs.color.rgb, inputs.metallic);
    let tint = inputs.color.rgb * material.tinted_transmission;
    let far_away = environment::surroundings(surface, -inputs.to_viewer).mirrored * tint;
    // Bevy makes that copy only for a camera with `ScreenSpaceTransmission`.
    @if(!VIEW_TRANSMISSION_TEXTURE) return far_away;
    @else return specular_transmissive_light(
        vec4(surface.position, 1.0), in.position.xyz, -lighting::view_distance(surface.position), inputs.normal, inputs.to_viewer,
        reflectance, 1.5, 0.0, environment::roughness_of(inputs.shininess), tint, far_away,
    );
}

fn lit_color(in: Varyings, inputs: Inputs) -> vec3<f32> {
    let surface = surface_of(in, inputs);
    var diffuse = inputs.color.rgb;
    @if(TINTED_TRANSMISSION) diffuse *= 1.0 - material.tinted_transmission;
    var specular = inputs.specular;
    var ambient = diffuse;
    // An extension may have made it a metal.
    @if(EXTENDED) let is_plain = false;
    @else let is_plain = !has(HAS_METAL_OR_SHEEN);
    if !is_plain {
        let roughness = sqrt(highlight_width(inputs.shininess));
        // A smooth metal mirrors all the ambient light; a rough one spreads its highlight's energy.
        let albedo = 1.0 - 0.5476 * roughness;
        specular = mix(specular, inputs.color.rgb / albedo, inputs.metallic);
        ambient = mix(ambient, inputs.color.rgb * (albedo / lighting::AMBIENT_SHARE), inputs.metallic);
        diffuse *= 1.0 - inputs.metallic;

        let gloss = 1.0 - roughness;
        let grazing = exp2(-9.28 * saturate(dot(inputs.normal, inputs.to_viewer)));
        ambient += material.sheen / lighting::AMBIENT_SHARE * (gloss * min(gloss * gloss, grazing) + material.specular * (0.45 + 0.55 * gloss));
    }
    ambient *= inputs.ambient * lighting::ambient_light(surface.pixel);
    @if(INDIRECT_LIGHT)
    ambient += environment::indirect_light(surface, inputs.color.rgb, diffuse, inputs.specular, inputs.metallic, inputs.ambient);
    @if(TINTED_TRANSMISSION) ambient += transmitted_light(in, inputs, surface);

    @if(GOURAUD) {
        var from_vertices = gouraud::VertexLight(in.diffuse.rgb, in.specular.rgb, in.shadowed_diffuse, in.shadowed_specular);
        @if(DOUBLE_SIDED)
        if inputs.side < 0.0 {
            let back_specular = vec3(in.diffuse.w, in.specular.w, in.back_diffuse.w);
            from_vertices = gouraud::VertexLight(in.back_diffuse.rgb, back_specular, in.back_shadowed_diffuse, in.back_shadowed_specular);
        }
        var lit = gouraud::shadow_pixel(from_vertices, surface);
        lit.diffuse *= centroid_scale(in);
        lit.specular *= centroid_scale(in);
    } @else {
        var lit = lighting::direct_light(surface);
    }
    @if(NOTES_SHARES) {
        let styled = style::styled(lit, lighting::ambient_light(surface.pixel), surface.position, saturate(dot(inputs.normal, inputs.to_viewer)));
        lit = styled.lit;
        ambient += styled.rim * material.rim_color;
    }
    @if(LIGHTMAP && VERTEX_UVS_B)
    lit.diffuse += lightmap(lightmap_uv(in), material.lightmap_exposure, mesh::mesh_index(in.instance));

    var color = (ambient + diffuse * lit.diffuse + specular * lit.specular) * view.exposure;
    let mirrored = reflect(-inputs.to_viewer, inputs.normal);
    @if(SPHERE_MAP)
    color = mix(color, bindings::read_sphere_map_mirrored(mirrored, material.blur, inputs.spread).rgb, material.reflectivity);
    @elif(CUBE_MAP)
    color = mix(color, bindings::read_cube_map_mirrored(mirrored, material.blur, inputs.spread).rgb, material.reflectivity);
    return color + inputs.emissive;
}

// Step 5: the lit and exposed colour.
@if(!PREPASS_PIPELINE)
fn apply_lighting(in: Varyings, inputs: Inputs) -> vec4<f32> {
    var color = inputs.color;
    @if(!UNLIT) color = vec4(lit_color(in, inputs), color.a);
    @if(ALPHA_MASK) color.a = 1.0;
    @else color.a = select(1.0, color.a, has(BLENDS));
    return color;
}

// Step 6: adds the flash, fog and tonemapping, and drops what is cut out.
@if(!PREPASS_PIPELINE)
fn finish(in: Varyings, inputs: Inputs, lit: vec4<f32>) -> Output {
    var coverage = 1.0;
    @if(ALPHA_PREMULTIPLIED) coverage = lit.a;
    var color = lighting::finish(vec4(mesh::flashed(lit.rgb, coverage, in.instance), lit.a), surface_of(in, inputs));
    @if(ALPHA_PREMULTIPLIED) color *= material.opacity;
    @elif(PREMULTIPLY_ALPHA) color = vec4(color.rgb, 1.0) * (color.a * material.opacity);
    @else color.a *= material.opacity;
    @if(ALPHA_ADD) color.a = 0.0;
    @if(DEBUG_VIEWS)
    color = debug::debug_color(color, in.position.xy, inputs.normal, bindings::level_of_diffuse_map(in.uvs.xy));
    output::cut(in.position, in.instance, is_cut_out(inputs));
    return output::color_output(in.position, color);
}

@if(PREPASS_PIPELINE) {
    fn apply_lighting(in: Varyings, inputs: Inputs) -> vec4<f32> {
        return inputs.color;
    }

    fn finish(in: Varyings, inputs: Inputs, color: vec4<f32>) -> Output {
        output::cut(in.position, in.instance, is_cut_out(inputs));
        return output::prepass_output(in.offset + view.world_position, in.motion_and_depth.xyz + inputs.motion, inputs.normal, in.motion_and_depth.w);
    }
}
