/* A folder of the test's own, removed when the test passes. Paths live until the test ends. */
#pragma once

const char *scratch_path(const char *name);
const char *scratch_folder(const char *name);
const char *scratch_write(const char *name, const char *text);

/* Points a symlink at target in one step, as a kubelet does to a mounted Secret. */
const char *scratch_link(const char *name, const char *target);
