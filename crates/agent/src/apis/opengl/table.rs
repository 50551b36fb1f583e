//! Every function of OpenGL and its window systems that the agent watches: its name, its number of arguments, and what it
//! does.
//!
//! `libGL` exports the functions of extensions too, so the agent must. `tests/tables` checks the rows against Khronos's
//! registry and EGL's headers.

use super::OpenGl;
use super::attachments::{attach_buffer, attach_image, attach_shader, detach_shader, make_view};
use super::buffers::{buffer_storage, renderbuffer_storage};
use super::calls::{get_address, get_error, pass_on, tick, unfollowed, wait_for_egl_sync, wait_for_sync};
use super::contexts::{
    create_context, create_unshared_context, delete_context, destroy_context, make_current, release_thread,
    share_lists, terminate,
};
use super::current::System::{Egl, Glx, OsMesa, Wgl};
use super::objects::Which::{Bound, Named, NamedWithTarget};
use super::objects::{
    create, create_sync, delete, delete_lists, delete_one, delete_program_or_shader, delete_sync, generate,
    generate_lists, label, label_sync, uses,
};
use super::surfaces::{OF_EGL, OF_GLX, create_on_display, create_pbuffer, destroy_on_display, destroy_pbuffer};
use super::textures::{
    compressed_image, copied_image, generate_mipmaps, image, multisample_image, multisample_storage, storage,
};
use crate::intercept::function_table;
use leakline_wire::Resource::*;

function_table! {
    api: OpenGl,

    exported {
        // EGL
        eglGetProcAddress 1 => get_address();
        eglGetError 0 => get_error();
        eglGetDisplay 1 => pass_on();
        eglGetPlatformDisplay 3 => pass_on();
        eglInitialize 3 => pass_on();
        eglTerminate 1 => terminate();
        eglCreateContext 4 => create_context(Egl, 2);
        eglDestroyContext 2 => destroy_context(Egl, 1);
        eglMakeCurrent 4 => make_current(Egl, 3);
        eglReleaseThread 0 => release_thread();
        eglCreatePbufferSurface 3 => create_pbuffer(&OF_EGL);
        eglCreatePbufferFromClientBuffer 5 => create_on_display(Egl, GlSurface);
        eglCreatePixmapSurface 4 => create_on_display(Egl, GlSurface);
        eglCreateWindowSurface 4 => create_on_display(Egl, GlSurface);
        eglCreatePlatformPixmapSurface 4 => create_on_display(Egl, GlSurface);
        eglCreatePlatformWindowSurface 4 => create_on_display(Egl, GlSurface);
        eglDestroySurface 2 => destroy_on_display(GlSurface);
        eglCreateImage 5 => create_on_display(Egl, GlImage);
        eglDestroyImage 2 => destroy_on_display(GlImage);
        eglCreateSync 3 => create_on_display(Egl, GlSync);
        eglDestroySync 2 => destroy_on_display(GlSync);
        eglClientWaitSync 4 => wait_for_egl_sync();
        eglSwapBuffers 2 => tick();
        eglWaitClient 0 => tick();
        eglWaitGL 0 => tick();

        // GLX
        glXGetProcAddress 1 => get_address();
        glXGetProcAddressARB 1 => get_address();
        glXChooseFBConfig 4 => pass_on();
        glXChooseFBConfigSGIX 4 => pass_on();
        glXChooseVisual 3 => pass_on();
        glXGetConfig 4 => pass_on();
        glXGetFBConfigs 3 => pass_on();
        glXQueryExtensionsString 2 => pass_on();
        glXQueryServerString 3 => pass_on();
        glXQueryVersion 3 => pass_on();
        glXCreateContext 4 => create_context(Glx, 2);
        glXCreateNewContext 5 => create_context(Glx, 3);
        glXCreateContextAttribsARB 5 => create_context(Glx, 2);
        glXCreateContextWithConfigSGIX 5 => create_context(Glx, 3);
        glXDestroyContext 2 => destroy_context(Glx, 1);
        glXMakeCurrent 3 => make_current(Glx, 2);
        glXMakeContextCurrent 4 => make_current(Glx, 3);
        glXMakeCurrentReadSGI 4 => make_current(Glx, 3);
        glXCreatePbuffer 3 => create_pbuffer(&OF_GLX);
        glXCreateGLXPbufferSGIX 5 => create_on_display(Glx, GlSurface);
        glXCreateGLXPixmap 3 => create_on_display(Glx, GlSurface);
        glXCreateGLXPixmapMESA 4 => create_on_display(Glx, GlSurface);
        glXCreateGLXPixmapWithConfigSGIX 3 => create_on_display(Glx, GlSurface);
        glXCreatePixmap 4 => create_on_display(Glx, GlSurface);
        glXCreateWindow 4 => create_on_display(Glx, GlSurface);
        glXDestroyPbuffer 2 => destroy_on_display(GlSurface);
        glXDestroyGLXPbufferSGIX 2 => destroy_on_display(GlSurface);
        glXDestroyGLXPixmap 2 => destroy_on_display(GlSurface);
        glXDestroyPixmap 2 => destroy_on_display(GlSurface);
        glXDestroyWindow 2 => destroy_on_display(GlSurface);
        glXSwapBuffers 2 => tick();
        glXSwapBuffersMscOML 5 => tick();
        glXWaitGL 0 => tick();

        // OSMesa
        OSMesaGetProcAddress 1 => get_address();
        OSMesaCreateContext 2 => create_context(OsMesa, 1);
        OSMesaCreateContextAttribs 2 => create_context(OsMesa, 1);
        OSMesaCreateContextExt 5 => create_context(OsMesa, 4);
        OSMesaDestroyContext 1 => destroy_context(OsMesa, 0);
        OSMesaMakeCurrent 5 => make_current(OsMesa, 0);

        // Names
        glCreateBuffers 2 => generate(GlBuffer, 0);
        glCreateFramebuffers 2 => generate(GlFramebuffer, 0);
        glCreateMemoryObjectsEXT 2 => generate(GlMemoryObject, 0);
        glCreateProgramPipelines 2 => generate(GlProgramPipeline, 0);
        glCreateQueries 3 => generate(GlQuery, 1);
        glCreateRenderbuffers 2 => generate(GlRenderbuffer, 0);
        glCreateSamplers 2 => generate(GlSampler, 0);
        glCreateSemaphoresNV 2 => generate(GlSemaphore, 0);
        glCreateTextures 3 => generate(GlTexture, 1);
        glCreateTransformFeedbacks 2 => generate(GlTransformFeedback, 0);
        glCreateVertexArrays 2 => generate(GlVertexArray, 0);
        glDeleteBuffers 2 => delete(GlBuffer);
        glDeleteBuffersARB 2 => delete(GlBuffer);
        glDeleteFencesAPPLE 2 => delete(GlFence);
        glDeleteFencesNV 2 => delete(GlFence);
        glDeleteFramebuffers 2 => delete(GlFramebuffer);
        glDeleteFramebuffersEXT 2 => delete(GlFramebuffer);
        glDeleteFramebuffersOES 2 => delete(GlFramebuffer);
        glDeleteLists 2 => delete_lists();
        glDeleteMemoryObjectsEXT 2 => delete(GlMemoryObject);
        glDeleteProgramPipelines 2 => delete(GlProgramPipeline);
        glDeleteProgramPipelinesEXT 2 => delete(GlProgramPipeline);
        glDeleteProgramsARB 2 => delete(GlAssemblyProgram);
        glDeleteProgramsNV 2 => delete(GlAssemblyProgram);
        glDeleteQueries 2 => delete(GlQuery);
        glDeleteQueriesARB 2 => delete(GlQuery);
        glDeleteQueriesEXT 2 => delete(GlQuery);
        glDeleteRenderbuffers 2 => delete(GlRenderbuffer);
        glDeleteRenderbuffersEXT 2 => delete(GlRenderbuffer);
        glDeleteRenderbuffersOES 2 => delete(GlRenderbuffer);
        glDeleteSamplers 2 => delete(GlSampler);
        glDeleteSemaphoresEXT 2 => delete(GlSemaphore);
        glDeleteTextures 2 => delete(GlTexture);
        glDeleteTexturesEXT 2 => delete(GlTexture);
        glDeleteTransformFeedbacks 2 => delete(GlTransformFeedback);
        glDeleteTransformFeedbacksNV 2 => delete(GlTransformFeedback);
        glDeleteVertexArrays 2 => delete(GlVertexArray);
        glDeleteVertexArraysAPPLE 2 => delete(GlVertexArray);
        glDeleteVertexArraysOES 2 => delete(GlVertexArray);
        glGenBuffers 2 => generate(GlBuffer, 0);
        glGenBuffersARB 2 => generate(GlBuffer, 0);
        glGenFencesAPPLE 2 => generate(GlFence, 0);
        glGenFencesNV 2 => generate(GlFence, 0);
        glGenFramebuffers 2 => generate(GlFramebuffer, 0);
        glGenFramebuffersEXT 2 => generate(GlFramebuffer, 0);
        glGenFramebuffersOES 2 => generate(GlFramebuffer, 0);
        glGenLists 1 => generate_lists();
        glGenProgramPipelines 2 => generate(GlProgramPipeline, 0);
        glGenProgramPipelinesEXT 2 => generate(GlProgramPipeline, 0);
        glGenProgramsARB 2 => generate(GlAssemblyProgram, 0);
        glGenProgramsNV 2 => generate(GlAssemblyProgram, 0);
        glGenQueries 2 => generate(GlQuery, 0);
        glGenQueriesARB 2 => generate(GlQuery, 0);
        glGenQueriesEXT 2 => generate(GlQuery, 0);
        glGenRenderbuffers 2 => generate(GlRenderbuffer, 0);
        glGenRenderbuffersEXT 2 => generate(GlRenderbuffer, 0);
        glGenRenderbuffersOES 2 => generate(GlRenderbuffer, 0);
        glGenSamplers 2 => generate(GlSampler, 0);
        glGenSemaphoresEXT 2 => generate(GlSemaphore, 0);
        glGenTextures 2 => generate(GlTexture, 0);
        glGenTexturesEXT 2 => generate(GlTexture, 0);
        glGenTransformFeedbacks 2 => generate(GlTransformFeedback, 0);
        glGenTransformFeedbacksNV 2 => generate(GlTransformFeedback, 0);
        glGenVertexArrays 2 => generate(GlVertexArray, 0);
        glGenVertexArraysAPPLE 2 => generate(GlVertexArray, 0);
        glGenVertexArraysOES 2 => generate(GlVertexArray, 0);

        // Programs and shaders
        glAttachObjectARB 2 => attach_shader();
        glAttachShader 2 => attach_shader();
        glCompileShader 1 => uses(GlShader);
        glCompileShaderARB 1 => uses(GlShader);
        glCreateProgram 0 => create(GlProgram);
        glCreateProgramObjectARB 0 => create(GlProgram);
        glCreateShader 1 => create(GlShader);
        glCreateShaderObjectARB 1 => create(GlShader);
        glCreateShaderProgramEXT 2 => create(GlProgram);
        glCreateShaderProgramv 3 => create(GlProgram);
        glCreateShaderProgramvEXT 3 => create(GlProgram);
        glDeleteObjectARB 1 => delete_program_or_shader();
        glDeleteProgram 1 => delete_one(GlProgram);
        glDeleteShader 1 => delete_one(GlShader);
        glDetachObjectARB 2 => detach_shader();
        glDetachShader 2 => detach_shader();
        glLinkProgram 1 => uses(GlProgram);
        glLinkProgramARB 1 => uses(GlProgram);
        glProgramBinary 4 => uses(GlProgram);
        glProgramBinaryOES 4 => uses(GlProgram);
        glShaderSource 4 => uses(GlShader);
        glShaderSourceARB 4 => uses(GlShader);
        glSpecializeShader 5 => uses(GlShader);
        glSpecializeShaderARB 5 => uses(GlShader);

        // Syncs and labels
        glClientWaitSync 3 => wait_for_sync();
        glClientWaitSyncAPPLE 3 => wait_for_sync();
        glCreateSyncFromCLeventARB 3 => create_sync();
        glDeleteSync 1 => delete_sync();
        glDeleteSyncAPPLE 1 => delete_sync();
        glFenceSync 2 => create_sync();
        glFenceSyncAPPLE 2 => create_sync();
        glImportSyncEXT 3 => create_sync();
        glLabelObjectEXT 4 => label();
        glObjectLabel 4 => label();
        glObjectLabelKHR 4 => label();
        glObjectPtrLabel 3 => label_sync();
        glObjectPtrLabelKHR 3 => label_sync();

        // Storage of textures
        glCompressedTexImage1D 7 => compressed_image(Bound, 1);
        glCompressedTexImage1DARB 7 => compressed_image(Bound, 1);
        glCompressedTexImage2D 8 => compressed_image(Bound, 2);
        glCompressedTexImage2DARB 8 => compressed_image(Bound, 2);
        glCompressedTexImage3D 9 => compressed_image(Bound, 3);
        glCompressedTexImage3DARB 9 => compressed_image(Bound, 3);
        glCompressedTexImage3DOES 9 => compressed_image(Bound, 3);
        glCompressedTextureImage1DEXT 8 => compressed_image(NamedWithTarget, 1);
        glCompressedTextureImage2DEXT 9 => compressed_image(NamedWithTarget, 2);
        glCompressedTextureImage3DEXT 10 => compressed_image(NamedWithTarget, 3);
        glCopyTexImage1D 7 => copied_image(Bound, 1);
        glCopyTexImage1DEXT 7 => copied_image(Bound, 1);
        glCopyTexImage2D 8 => copied_image(Bound, 2);
        glCopyTexImage2DEXT 8 => copied_image(Bound, 2);
        glCopyTextureImage1DEXT 8 => copied_image(NamedWithTarget, 1);
        glCopyTextureImage2DEXT 9 => copied_image(NamedWithTarget, 2);
        glGenerateMipmap 1 => generate_mipmaps(Bound);
        glGenerateMipmapEXT 1 => generate_mipmaps(Bound);
        glGenerateMipmapOES 1 => generate_mipmaps(Bound);
        glGenerateTextureMipmap 1 => generate_mipmaps(Named);
        glGenerateTextureMipmapEXT 2 => generate_mipmaps(NamedWithTarget);
        glTexImage1D 8 => image(Bound, 1);
        glTexImage2D 9 => image(Bound, 2);
        glTexImage2DMultisample 6 => multisample_image(Bound, 2);
        glTexImage3D 10 => image(Bound, 3);
        glTexImage3DEXT 10 => image(Bound, 3);
        glTexImage3DMultisample 7 => multisample_image(Bound, 3);
        glTexImage3DOES 10 => image(Bound, 3);
        glTexStorage1D 4 => storage(Bound, 1);
        glTexStorage1DEXT 4 => storage(Bound, 1);
        glTexStorage2D 5 => storage(Bound, 2);
        glTexStorage2DEXT 5 => storage(Bound, 2);
        glTexStorage2DMultisample 6 => multisample_storage(Bound, 2);
        glTexStorage3D 6 => storage(Bound, 3);
        glTexStorage3DEXT 6 => storage(Bound, 3);
        glTexStorage3DMultisample 7 => multisample_storage(Bound, 3);
        glTexStorage3DMultisampleOES 7 => multisample_storage(Bound, 3);
        glTexStorageAttribs2DEXT 6 => storage(Bound, 2);
        glTexStorageAttribs3DEXT 7 => storage(Bound, 3);
        glTextureImage1DEXT 9 => image(NamedWithTarget, 1);
        glTextureImage2DEXT 10 => image(NamedWithTarget, 2);
        glTextureImage2DMultisampleNV 7 => multisample_image(NamedWithTarget, 2);
        glTextureImage3DEXT 11 => image(NamedWithTarget, 3);
        glTextureImage3DMultisampleNV 8 => multisample_image(NamedWithTarget, 3);
        glTextureStorage1D 4 => storage(Named, 1);
        glTextureStorage1DEXT 5 => storage(NamedWithTarget, 1);
        glTextureStorage2D 5 => storage(Named, 2);
        glTextureStorage2DEXT 6 => storage(NamedWithTarget, 2);
        glTextureStorage2DMultisample 6 => multisample_storage(Named, 2);
        glTextureStorage2DMultisampleEXT 7 => multisample_storage(NamedWithTarget, 2);
        glTextureStorage3D 6 => storage(Named, 3);
        glTextureStorage3DEXT 7 => storage(NamedWithTarget, 3);
        glTextureStorage3DMultisample 7 => multisample_storage(Named, 3);
        glTextureStorage3DMultisampleEXT 8 => multisample_storage(NamedWithTarget, 3);

        // Storage of buffers and renderbuffers
        glBufferData 4 => buffer_storage(Bound);
        glBufferDataARB 4 => buffer_storage(Bound);
        glBufferStorage 4 => buffer_storage(Bound);
        glBufferStorageEXT 4 => buffer_storage(Bound);
        glNamedBufferData 4 => buffer_storage(Named);
        glNamedBufferDataEXT 4 => buffer_storage(Named);
        glNamedBufferStorage 4 => buffer_storage(Named);
        glNamedBufferStorageEXT 4 => buffer_storage(Named);
        glNamedRenderbufferStorage 4 => renderbuffer_storage(Named, 1);
        glNamedRenderbufferStorageEXT 4 => renderbuffer_storage(Named, 1);
        glNamedRenderbufferStorageMultisample 5 => renderbuffer_storage(Named, 2);
        glNamedRenderbufferStorageMultisampleAdvancedAMD 6 => renderbuffer_storage(Named, 3);
        glNamedRenderbufferStorageMultisampleCoverageEXT 6 => renderbuffer_storage(Named, 3);
        glNamedRenderbufferStorageMultisampleEXT 5 => renderbuffer_storage(Named, 2);
        glRenderbufferStorage 4 => renderbuffer_storage(Bound, 1);
        glRenderbufferStorageEXT 4 => renderbuffer_storage(Bound, 1);
        glRenderbufferStorageMultisample 5 => renderbuffer_storage(Bound, 2);
        glRenderbufferStorageMultisampleANGLE 5 => renderbuffer_storage(Bound, 2);
        glRenderbufferStorageMultisampleAPPLE 5 => renderbuffer_storage(Bound, 2);
        glRenderbufferStorageMultisampleAdvancedAMD 6 => renderbuffer_storage(Bound, 3);
        glRenderbufferStorageMultisampleCoverageNV 6 => renderbuffer_storage(Bound, 3);
        glRenderbufferStorageMultisampleEXT 5 => renderbuffer_storage(Bound, 2);
        glRenderbufferStorageMultisampleIMG 5 => renderbuffer_storage(Bound, 2);
        glRenderbufferStorageMultisampleNV 5 => renderbuffer_storage(Bound, 2);
        glRenderbufferStorageOES 4 => renderbuffer_storage(Bound, 1);

        // Attachments
        glFramebufferRenderbuffer 4 => attach_image(Bound, GlRenderbuffer, 3);
        glFramebufferRenderbufferEXT 4 => attach_image(Bound, GlRenderbuffer, 3);
        glFramebufferRenderbufferOES 4 => attach_image(Bound, GlRenderbuffer, 3);
        glFramebufferTexture 4 => attach_image(Bound, GlTexture, 2);
        glFramebufferTexture1D 5 => attach_image(Bound, GlTexture, 3);
        glFramebufferTexture1DEXT 5 => attach_image(Bound, GlTexture, 3);
        glFramebufferTexture2D 5 => attach_image(Bound, GlTexture, 3);
        glFramebufferTexture2DEXT 5 => attach_image(Bound, GlTexture, 3);
        glFramebufferTexture2DDownsampleIMG 7 => attach_image(Bound, GlTexture, 3);
        glFramebufferTexture2DMultisampleEXT 6 => attach_image(Bound, GlTexture, 3);
        glFramebufferTexture2DMultisampleIMG 6 => attach_image(Bound, GlTexture, 3);
        glFramebufferTexture2DOES 5 => attach_image(Bound, GlTexture, 3);
        glFramebufferTexture3D 6 => attach_image(Bound, GlTexture, 3);
        glFramebufferTexture3DEXT 6 => attach_image(Bound, GlTexture, 3);
        glFramebufferTexture3DOES 6 => attach_image(Bound, GlTexture, 3);
        glFramebufferTextureARB 4 => attach_image(Bound, GlTexture, 2);
        glFramebufferTextureEXT 4 => attach_image(Bound, GlTexture, 2);
        glFramebufferTextureFaceARB 5 => attach_image(Bound, GlTexture, 2);
        glFramebufferTextureFaceEXT 5 => attach_image(Bound, GlTexture, 2);
        glFramebufferTextureLayer 5 => attach_image(Bound, GlTexture, 2);
        glFramebufferTextureLayerARB 5 => attach_image(Bound, GlTexture, 2);
        glFramebufferTextureLayerEXT 5 => attach_image(Bound, GlTexture, 2);
        glFramebufferTextureLayerDownsampleIMG 7 => attach_image(Bound, GlTexture, 2);
        glFramebufferTextureMultisampleMultiviewOVR 7 => attach_image(Bound, GlTexture, 2);
        glFramebufferTextureMultiviewOVR 6 => attach_image(Bound, GlTexture, 2);
        glFramebufferTextureOES 4 => attach_image(Bound, GlTexture, 2);
        glNamedFramebufferRenderbuffer 4 => attach_image(Named, GlRenderbuffer, 3);
        glNamedFramebufferRenderbufferEXT 4 => attach_image(Named, GlRenderbuffer, 3);
        glNamedFramebufferTexture 4 => attach_image(Named, GlTexture, 2);
        glNamedFramebufferTexture1DEXT 5 => attach_image(Named, GlTexture, 3);
        glNamedFramebufferTexture2DEXT 5 => attach_image(Named, GlTexture, 3);
        glNamedFramebufferTexture3DEXT 6 => attach_image(Named, GlTexture, 3);
        glNamedFramebufferTextureEXT 4 => attach_image(Named, GlTexture, 2);
        glNamedFramebufferTextureFaceEXT 5 => attach_image(Named, GlTexture, 2);
        glNamedFramebufferTextureLayer 5 => attach_image(Named, GlTexture, 2);
        glNamedFramebufferTextureLayerEXT 5 => attach_image(Named, GlTexture, 2);
        glTexBuffer 3 => attach_buffer(Bound);
        glTexBufferARB 3 => attach_buffer(Bound);
        glTexBufferEXT 3 => attach_buffer(Bound);
        glTexBufferOES 3 => attach_buffer(Bound);
        glTexBufferRange 5 => attach_buffer(Bound);
        glTexBufferRangeEXT 5 => attach_buffer(Bound);
        glTexBufferRangeOES 5 => attach_buffer(Bound);
        glTextureBuffer 3 => attach_buffer(Named);
        glTextureBufferEXT 4 => attach_buffer(NamedWithTarget);
        glTextureBufferRange 5 => attach_buffer(Named);
        glTextureBufferRangeEXT 6 => attach_buffer(NamedWithTarget);
        glTextureView 8 => make_view();
        glTextureViewEXT 8 => make_view();
        glTextureViewOES 8 => make_view();

        // Clocks and errors
        glBlitFramebuffer 10 => tick();
        glBlitFramebufferANGLE 10 => tick();
        glBlitFramebufferEXT 10 => tick();
        glBlitFramebufferNV 10 => tick();
        glBlitNamedFramebuffer 12 => tick();
        glClear 1 => tick();
        glClearBufferfi 3 => tick();
        glClearBufferfv 3 => tick();
        glClearBufferiv 3 => tick();
        glClearBufferuiv 3 => tick();
        glClearNamedFramebufferfi 4 => tick();
        glClearNamedFramebufferfv 4 => tick();
        glClearNamedFramebufferiv 4 => tick();
        glClearNamedFramebufferuiv 4 => tick();
        glDispatchCompute 3 => tick();
        glDispatchComputeIndirect 1 => tick();
        glFinish 0 => tick();
        glFlush 0 => tick();
        glGetBufferSubData 4 => tick();
        glGetBufferSubDataARB 4 => tick();
        glGetError 0 => get_error();
        glGetNamedBufferSubData 4 => tick();
        glGetNamedBufferSubDataEXT 4 => tick();
        glGetTexImage 5 => tick();
        glGetTextureImage 6 => tick();
        glGetTextureImageEXT 6 => tick();
        glReadPixels 7 => tick();
        glReadnPixels 8 => tick();
        glReadnPixelsARB 8 => tick();
        glReadnPixelsEXT 8 => tick();
        glReadnPixelsKHR 8 => tick();

        // Calls in which a driver allocates for an object
        glEGLImageTargetRenderbufferStorageOES 2 => pass_on();
        glEGLImageTargetTexStorageEXT 3 => pass_on();
        glEGLImageTargetTexture2DOES 2 => pass_on();
        glEGLImageTargetTextureStorageEXT 3 => pass_on();
        glEndList 0 => pass_on();
        glImportMemoryFdEXT 4 => pass_on();
        glNewList 2 => pass_on();
        glProgramStringARB 4 => pass_on();
        glShaderBinary 5 => pass_on();

        // Rare extensions
        glCompressedMultiTexImage1DEXT 8 => unfollowed();
        glCompressedMultiTexImage2DEXT 9 => unfollowed();
        glCompressedMultiTexImage3DEXT 10 => unfollowed();
        glCopyMultiTexImage1DEXT 8 => unfollowed();
        glCopyMultiTexImage2DEXT 9 => unfollowed();
        glCreateCommandListsNV 2 => unfollowed();
        glCreatePerfQueryINTEL 2 => unfollowed();
        glCreateProgressFenceNVX 0 => unfollowed();
        glCreateStatesNV 2 => unfollowed();
        glGenAsyncMarkersSGIX 1 => unfollowed();
        glGenFragmentShadersATI 1 => unfollowed();
        glGenNamesAMD 3 => unfollowed();
        glGenOcclusionQueriesNV 2 => unfollowed();
        glGenPathsNV 1 => unfollowed();
        glGenPerfMonitorsAMD 2 => unfollowed();
        glGenQueryResourceTagNV 2 => unfollowed();
        glGenSymbolsEXT 4 => unfollowed();
        glGenVertexShadersEXT 1 => unfollowed();
        glGenerateMultiTexMipmapEXT 2 => unfollowed();
        glMultiTexImage1DEXT 9 => unfollowed();
        glMultiTexImage2DEXT 10 => unfollowed();
        glMultiTexImage3DEXT 11 => unfollowed();
        glNewObjectBufferATI 3 => unfollowed();
        glTexImage2DMultisampleCoverageNV 7 => unfollowed();
        glTexImage3DMultisampleCoverageNV 8 => unfollowed();
        glTexImage4DSGIS 11 => unfollowed();
        glTextureImage2DMultisampleCoverageNV 8 => unfollowed();
        glTextureImage3DMultisampleCoverageNV 9 => unfollowed();
    }

    looked_up {
        // WGL, and its part of GDI. On Windows, imports count as looked up.
        wglGetProcAddress 1 => get_address();
        ChoosePixelFormat 2 => pass_on();
        DescribePixelFormat 4 => pass_on();
        SetPixelFormat 3 => pass_on();
        wglChoosePixelFormatARB 6 => pass_on();
        wglChoosePixelFormatEXT 6 => pass_on();
        wglCreateContext 1 => create_unshared_context(Wgl);
        wglCreateLayerContext 2 => create_unshared_context(Wgl);
        wglCreateContextAttribsARB 3 => create_context(Wgl, 1);
        wglShareLists 2 => share_lists();
        wglDeleteContext 1 => delete_context();
        wglMakeCurrent 2 => make_current(Wgl, 1);
        wglMakeContextCurrentARB 3 => make_current(Wgl, 2);
        wglMakeContextCurrentEXT 3 => make_current(Wgl, 2);
        wglCreatePbufferARB 5 => create_on_display(Wgl, GlSurface);
        wglCreatePbufferEXT 5 => create_on_display(Wgl, GlSurface);
        wglDestroyPbufferARB 1 => destroy_pbuffer();
        wglDestroyPbufferEXT 1 => destroy_pbuffer();
        SwapBuffers 1 => tick();
        wglSwapBuffers 1 => tick();
        wglSwapLayerBuffers 2 => tick();

        eglGetPlatformDisplayEXT 3 => pass_on();
        eglQueryDevicesEXT 3 => pass_on();
        eglCreatePlatformPixmapSurfaceEXT 4 => create_on_display(Egl, GlSurface);
        eglCreatePlatformWindowSurfaceEXT 4 => create_on_display(Egl, GlSurface);
        eglCreatePixmapSurfaceHI 3 => create_on_display(Egl, GlSurface);
        eglCreateStreamProducerSurfaceKHR 4 => create_on_display(Egl, GlSurface);
        eglCreateImageKHR 5 => create_on_display(Egl, GlImage);
        eglCreateDRMImageMESA 2 => create_on_display(Egl, GlImage);
        eglDestroyImageKHR 2 => destroy_on_display(GlImage);
        eglCreateSyncKHR 3 => create_on_display(Egl, GlSync);
        eglCreateSync64KHR 3 => create_on_display(Egl, GlSync);
        eglCreateStreamSyncNV 4 => unfollowed();
        eglDestroySyncKHR 2 => destroy_on_display(GlSync);
        eglClientWaitSyncKHR 4 => wait_for_egl_sync();
        eglCreateStreamKHR 2 => create_on_display(Egl, GlStream);
        eglCreateStreamAttribKHR 2 => create_on_display(Egl, GlStream);
        eglCreateStreamFromFileDescriptorKHR 2 => create_on_display(Egl, GlStream);
        eglDestroyStreamKHR 2 => destroy_on_display(GlStream);
        eglSwapBuffersWithDamageEXT 4 => tick();
        eglSwapBuffersWithDamageKHR 4 => tick();
        eglCreateFenceSyncNV 3 => unfollowed();
        glXCreateAssociatedContextAMD 2 => unfollowed();
        glXCreateAssociatedContextAttribsAMD 3 => unfollowed();
    }
}
