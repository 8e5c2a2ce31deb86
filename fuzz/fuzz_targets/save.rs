#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| bevy_texel::fuzz::save(data));
