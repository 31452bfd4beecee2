/* The safetensors format: the length of a JSON header in 8 bytes, that header, and little-endian values. */
#ifndef CLR_MODELS_SAFETENSORS_H
#define CLR_MODELS_SAFETENSORS_H

#include "base/context.h"

#include <stdint.h>

enum { CLR_MOST_STORED_DIMENSIONS = 8 };

typedef struct {
    const char *name, *type;
    int dimensions;
    int64_t sizes[CLR_MOST_STORED_DIMENSIONS];
    char *values; /* not aligned */
    size_t bytes;
} clr_stored_tensor;

typedef struct {
    const char *path; /* for messages */
    char *bytes;
    size_t size;
    clr_stored_tensor *tensors;
    int count;
    const char *metadata; /* the text under the key "clrun" of its metadata, or NULL */
} clr_safetensors;

/* How many bytes of a file that starts with these come before its values, or 0 if it is past the limit. */
size_t clr_safetensors_header_bytes(uint64_t first_bytes);
/* Lists the tensors in file->bytes, sorted by name. It reads only the header. */
void clr_safetensors_parse(clr_context *context, clr_safetensors *file);
void clr_safetensors_sort(clr_safetensors *file);
/* The tensors must be sorted. NULL if there is none. */
const clr_stored_tensor *clr_safetensors_find(const clr_safetensors *file, const char *name);
/* The values of an F32, F16 or BF16 tensor, which must be finite. */
float *clr_stored_values(clr_context *context, const clr_safetensors *file, const clr_stored_tensor *tensor);
/* Makes file->bytes for F32 tensors of the given names and shapes, and points each one's `values` at its
 * place. */
void clr_safetensors_lay_out(clr_context *context, clr_safetensors *file);
/* A new file with the metadata and the F32 tensors of `file`, of which each may have lost its last rows. */
clr_safetensors clr_safetensors_repack(clr_context *context, const clr_safetensors *file);
/* "[64, 3, 7, 7]" */
const char *clr_stored_shape(clr_context *context, const clr_stored_tensor *tensor);

#endif
