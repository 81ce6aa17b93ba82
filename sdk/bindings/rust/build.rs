fn main() {
    if let Err(error) = pkg_config::Config::new().atleast_version("0.1").probe("nopal") {
        panic!("install Nopal, and name its lib/pkgconfig in PKG_CONFIG_PATH: {error}");
    }
}
