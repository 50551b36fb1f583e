//! The program that the demo watches. Each pass uploads an image and a mask, and forgets to release the image.

use crate::opencl::{OpenCl, Word, call, check};
use anyhow::{Result, ensure};
use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

const PASSES: usize = 200;
const IMAGE_BYTES: usize = 400_000;
const MASK_BYTES: usize = 4096;

pub fn leak() -> Result<()> {
    match OpenCl::open().ok().and_then(|cl| Some((cl.any_device()?, cl))) {
        Some((device, cl)) => {
            println!("The demo program uses OpenCL, on {}.\n", cl.device_name(device)?);
            on_device(&cl, device)
        }
        None => {
            println!("There is no OpenCL driver here, so the demo program uses host memory.\n");
            for _ in 0..PASSES {
                register_on_host();
            }
            Ok(())
        }
    }
}

fn on_device(cl: &OpenCl, device: Word) -> Result<()> {
    let context = call!(cl, clCreateContext(0, 1, &raw const device, 0, 0, 0) -> Word);
    let queue = call!(cl, clCreateCommandQueue(context, device, 0, 0) -> Word);
    ensure!(queue != 0, "the device gave no command queue");
    for _ in 0..PASSES {
        register_images(cl, context, queue)?;
    }
    check(call!(cl, clReleaseCommandQueue(queue) -> i32))?;
    check(call!(cl, clReleaseContext(context) -> i32))
}

#[inline(never)]
fn register_images(cl: &OpenCl, context: Word, queue: Word) -> Result<()> {
    let image = upload(cl, context, IMAGE_BYTES)?;
    let mask = upload(cl, context, MASK_BYTES)?;
    check(call!(cl, clEnqueueCopyBuffer(queue, mask, image, 0, 0, MASK_BYTES, 0, 0, 0) -> i32))?;
    check(call!(cl, clFinish(queue) -> i32))?;
    check(call!(cl, clReleaseMemObject(mask) -> i32))
}

#[inline(never)]
fn upload(cl: &OpenCl, context: Word, bytes: usize) -> Result<Word> {
    const CL_MEM_COPY_HOST_PTR: Word = 1 << 5;
    let (pixels, mut status) = (vec![1u8; bytes], 0);
    let buffer =
        call!(cl, clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, pixels.as_ptr(), &raw mut status) -> Word);
    check(status).map(|()| buffer)
}

/// It asks the system's allocator itself, since leakline's own would stand first in the stack.
#[inline(never)]
fn register_on_host() {
    const IMAGE: Layout = Layout::new::<[u8; IMAGE_BYTES]>();
    const MASK: Layout = Layout::new::<[u8; MASK_BYTES]>();
    // SAFETY: neither size is zero, only a block that was given is written, and the mask is freed as it was made.
    unsafe {
        let image = System.alloc(IMAGE);
        let mask = System.alloc(MASK);
        assert!(!image.is_null() && !mask.is_null(), "out of memory");
        image.write_bytes(1, IMAGE_BYTES);
        black_box(image);
        System.dealloc(black_box(mask), MASK);
    }
}
