//! Brings the lines of earlier formats up to date. Only here does this crate name an API.

use serde_json::{Value, json};

/// The first format in which devices, failures and gaps say which API they belong to.
pub const SAYS_APIS: u32 = 5;

/// Adds the APIs to a process of an earlier format, which knew OpenCL and CUDA. Anything else is left as it is.
pub fn add_apis(process: &mut Value) {
    const CUDA_ERROR_OUT_OF_MEMORY: i32 = 2;
    for device in list(process, "devices").filter_map(Value::as_object_mut) {
        let number = device.remove("cuda").unwrap_or_default();
        device.insert("api".into(), json!(if number.is_null() { "opencl" } else { "cuda" }));
        device.insert("number".into(), number);
    }
    if let Some(failure) = process.get_mut("out_of_memory").and_then(Value::as_object_mut) {
        let is_cudas = failure.get("code").is_some_and(|code| code == CUDA_ERROR_OUT_OF_MEMORY);
        failure.insert("api".into(), json!(if is_cudas { "cuda" } else { "opencl" }));
    }
    for gap in list(process, "gaps") {
        match gap.as_str() {
            Some("unseen_loader") => *gap = json!({ "unseen_loader": "opencl" }),
            Some(api @ ("hip" | "level_zero")) => *gap = json!({ "unwatched": api }),
            _ => {}
        }
    }
}

fn list<'a>(process: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> {
    process.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}
