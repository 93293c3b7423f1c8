fn main() {
    // The inspector's page is embedded, and cargo does not watch it by itself.
    println!("cargo::rerun-if-changed=ui");
}
