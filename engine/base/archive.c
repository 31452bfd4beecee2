#include "base/archive.h"

#include <stdint.h>
#include <string.h>

void clr_archive_require(const clr_archive *archive, bool consistent)
{
    if (!consistent)
        clr_fail(archive->context, CLR_BAD_INPUT, "the saved state does not fit this run, at byte %zu",
                 archive->at);
}

void *clr_archive_span(clr_archive *archive, size_t count)
{
    if (count > archive->size - archive->at || !archive->bytes) {
        clr_archive_require(archive, !archive->loading);
        archive->size = CLR_MAX(archive->at + count, archive->size + archive->size / 2 + 4096);
        archive->bytes = clr_resize(archive->context, archive->bytes, archive->size, 1);
    }
    archive->at += count;
    return archive->bytes + archive->at - count;
}

void clr_archive_bytes(clr_archive *archive, void *value, size_t count)
{
    void *span = clr_archive_span(archive, count);
    memcpy(archive->loading ? value : span, archive->loading ? span : value, count);
}

long long clr_archive_number(clr_archive *archive, long long value, long long least, long long most)
{
    int64_t stored = value;
    CLR_ARCHIVE(archive, stored);
    clr_archive_require(archive, stored >= least && stored <= most);
    return stored;
}

void clr_archive_match(clr_archive *archive, long long value)
{
    clr_archive_number(archive, value, value, value);
}

const char *clr_archive_text(clr_archive *archive, clr_context *owner, const char *text)
{
    int length = (int)clr_archive_number(archive, archive->loading ? 0 : (long long)strlen(text), 0, 1 << 30);
    char *span = clr_archive_span(archive, (size_t)length);
    if (archive->loading)
        return memcpy(clr_alloc(owner, (size_t)length + 1, 1), span, (size_t)length);
    memcpy(span, text, (size_t)length); // NOLINT(bugprone-not-null-terminated-result)
    return text;
}
