// Any float in the four bytes of an `Rgba8Unorm` texel, bit for bit, lowest byte in red.

const SHIFTS = vec4(0u, 8u, 16u, 24u);

fn pack_f32(value: f32) -> vec4<f32> {
    return vec4<f32>((vec4(bitcast<u32>(value)) >> SHIFTS) & vec4(255u)) / 255.0;
}

// The texel must come from `textureLoad` or a nearest sampler.
fn unpack_f32(texel: vec4<f32>) -> f32 {
    let bytes = vec4<u32>(texel * 255.0 + 0.5) << SHIFTS;
    return bitcast<f32>(bytes.x | bytes.y | bytes.z | bytes.w);
}
