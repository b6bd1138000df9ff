/* SPDX-License-Identifier: MIT */
/* The frames of vulkan.c in OpenGL, with perfzone's markup or, given an argument, Tracy's. */
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <GL/glcorearb.h>
#include <perfzone/opengl.h>
#include <tracy/TracyOpenGL.hpp>

static bool open_context()
{
    const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 3, EGL_NONE};
    EGLDisplay display = eglGetDisplay(EGL_DEFAULT_DISPLAY);
    GLuint target, pixels;

    if (!eglInitialize(display, nullptr, nullptr) || !eglBindAPI(EGL_OPENGL_API) ||
        !eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE,
                        eglCreateContext(display, nullptr, EGL_NO_CONTEXT, version)))
        return false;
    glGenFramebuffers(1, &target);
    glBindFramebuffer(GL_FRAMEBUFFER, target);
    glGenRenderbuffers(1, &pixels);
    glBindRenderbuffer(GL_RENDERBUFFER, pixels);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, 1024, 1024);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, pixels);
    return true;
}

static void own_frames()
{
    pz_gl *context = pz_gl_create(eglGetProcAddress, "queue");
    for (int frame = 0; frame < 20; frame++) {
        PZ_ZONE("run");
        {
            PZ_ZONE("record");
            PZ_GL_ZONE(context, "pass");
            PZ_GL_ZONE(context, "fill");
            glClear(GL_COLOR_BUFFER_BIT);
        }
        pz_gl_collect(context);
        glFinish();
    }
    pz_gl_destroy(context);
}

static void tracy_frames()
{
    TracyGpuContext;
    TracyGpuContextName("queue", 5);
    for (int frame = 0; frame < 20; frame++) {
        ZoneScopedN("run");
        {
            ZoneScopedN("record");
            TracyGpuZone("pass");
            TracyGpuZoneTransient(fill, "fill", true);
            glClear(GL_COLOR_BUFFER_BIT);
        }
        glFinish();
        TracyGpuCollect;
    }
}

int main(int count, char **)
{
    if (!open_context())
        return 2;
    count > 1 ? tracy_frames() : own_frames();
    return glGetError() != GL_NO_ERROR;
}
