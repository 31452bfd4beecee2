#include "sources/npz/npz_zip.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

enum { BLOCK_BYTES = 1 << 16 };

static void close_zip(void *resource)
{
    archive_read_free(((clr_zip *)resource)->archive);
}

static _Noreturn void reject(const clr_zip *zip, const char *cause)
{
    cause = cause ? cause : "it cannot be unpacked";
    clr_fail(zip->context, CLR_BAD_INPUT, "%s: %s is damaged (%.*s); save or copy the file again", zip->path,
             zip->name ? zip->name : "the ZIP file", (int)strcspn(cause, "\n"), cause);
}

clr_zip *clr_zip_open(clr_context *context, const char *path)
{
    clr_zip *zip = clr_alloc_resource(context, sizeof *zip, close_zip);
    *zip = (clr_zip){.context = context, .path = path, .archive = archive_read_new()};
    /* This reader needs the directory at the end. The streaming one could take a file that is cut short for
     * one with fewer members. */
    if (!zip->archive || archive_read_support_format_zip_seekable(zip->archive) != ARCHIVE_OK)
        clr_fail(context, CLR_FAILED, "out of memory");
    if (archive_read_open_filename(zip->archive, path, BLOCK_BYTES) != ARCHIVE_OK)
        reject(zip, "it is cut short, or its list of members cannot be read");
    return zip;
}

bool clr_zip_next(clr_zip *zip)
{
    struct archive_entry *entry = NULL;
    zip->name = NULL;
    do {
        int status = archive_read_next_header(zip->archive, &entry);
        if (status == ARCHIVE_EOF)
            return false;
        if (status != ARCHIVE_OK || !archive_entry_pathname(entry) || archive_entry_size(entry) < 0)
            reject(zip, archive_error_string(zip->archive));
    } while (archive_entry_filetype(entry) == AE_IFDIR);
    zip->name = clr_format(zip->context, "%s", archive_entry_pathname(entry));
    zip->bytes = archive_entry_size(entry);
    if (archive_entry_is_encrypted(entry))
        clr_fail(zip->context, CLR_BAD_INPUT, "%s: %s is encrypted; unpack the file, and name that folder",
                 zip->path, zip->name);
    return true;
}

static size_t read_some(clr_zip *zip, void *into, size_t bytes)
{
    la_ssize_t got = archive_read_data(zip->archive, into, bytes);
    if (got < 0)
        reject(zip, archive_error_string(zip->archive));
    return (size_t)got;
}

void clr_zip_read(clr_zip *zip, void *into, size_t bytes)
{
    for (size_t done = 0, got; done < bytes; done += got) {
        got = read_some(zip, (char *)into + done, bytes - done);
        if (got == 0)
            reject(zip, "it is shorter than it claims");
    }
}

void clr_zip_check_end(clr_zip *zip)
{
    char surplus;
    if (read_some(zip, &surplus, 1))
        reject(zip, "it is longer than it claims");
}
