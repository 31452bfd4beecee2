/* Saved state. One function for each kind of object both saves and loads it, so the two cannot drift apart.
 * Numbers are stored as they are in memory. Loading trusts nothing: what is out of range fails with
 * CLR_BAD_INPUT.
 */
#ifndef CLR_BASE_ARCHIVE_H
#define CLR_BASE_ARCHIVE_H

#include "base/context.h"

/* Raised when what is saved changes. Every earlier version still loads. */
enum { CLR_ARCHIVE_VERSION = 2 };

/* To save, set `context` alone. To load, set `loading`, `bytes` and `size` too. */
typedef struct {
    clr_context *context;
    bool loading;
    char *bytes;
    size_t size, at;
    int version; /* of what is loaded; 0 for the latest */
} clr_archive;

/* Whether it holds what that version added. */
static inline bool clr_archive_has(const clr_archive *archive, int version)
{
    return archive->version == 0 || archive->version >= version;
}

/* The next `count` bytes, to write or to read. They may be unaligned, and move at the next call. */
void *clr_archive_span(clr_archive *archive, size_t count);
void clr_archive_bytes(clr_archive *archive, void *value, size_t count);
/* For a number, or a struct of numbers with no padding, of which any value is safe. */
#define CLR_ARCHIVE(archive, value) clr_archive_bytes(archive, &(value), sizeof(value))

/* These return the value that was saved or loaded. Loaded text belongs to `owner`. */
long long clr_archive_number(clr_archive *archive, long long value, long long least, long long most);
#define CLR_ARCHIVE_WITHIN(archive, value, least, most) \
    ((value) = (__typeof__(value))clr_archive_number(archive, (archive)->loading ? 0 : (value), least, most))
const char *clr_archive_text(clr_archive *archive, clr_context *owner, const char *text);
/* Saves a value that the loader knows already, and must find again. */
void clr_archive_match(clr_archive *archive, long long value);
void clr_archive_require(const clr_archive *archive, bool consistent);

#endif
