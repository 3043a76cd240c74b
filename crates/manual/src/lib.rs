//! Each page of the manual that has Rust examples is listed here, so that they run as doctests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../../", $path))]
            mod $name {}
        )*
    };
}

pages! {
    readme: "README.md",
    pool: "docs/pool.md",
    batches: "docs/batches.md",
    background_jobs: "docs/background-jobs.md",
    configuration: "docs/configuration.md",
    schedules: "docs/schedules.md",
    telemetry: "docs/telemetry.md",
    redis: "docs/redis.md",
    dashboard: "docs/dashboard.md",
    local: "docs/local.md",
}
