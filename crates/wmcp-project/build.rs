fn main() {
    // The demos are embedded, and cargo does not watch them by itself.
    println!("cargo::rerun-if-changed=../../demo");
}
