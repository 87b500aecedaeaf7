//! Run it from the repository's root, as `bindings/renew` does.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let config = cbindgen::Config::from_file("crates/ffi/cbindgen.toml")?;
    let header = cbindgen::Builder::new().with_config(config).with_src("crates/ffi/src/lib.rs").generate()?;
    header.write_to_file("crates/ffi/include/tickwire.h");

    let sources: Vec<_> = glob::glob("crates/ffi/src/**/*.rs")?.collect::<Result<_, _>>()?;
    sources
        .iter()
        .filter(|path| !path.ends_with("wasm.rs"))
        .fold(csbindgen::Builder::default(), csbindgen::Builder::input_extern_file)
        .csharp_namespace("Tickwire")
        .csharp_class_name("Native")
        .csharp_dll_name("tickwire_ffi")
        .csharp_dll_name_if("(UNITY_IOS || UNITY_TVOS) && !UNITY_EDITOR", "__Internal")
        .csharp_use_function_pointer(false)
        .csharp_generate_const_filter(|name| name.starts_with("TW_"))
        .always_included_types(["TwItem", "TwTouch"])
        .generate_csharp_file("bindings/csharp/Runtime/Core/Native.g.cs")
}
