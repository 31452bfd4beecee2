#include "features/file.h"

#include "base/files.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

static void close_file(void *resource)
{
    const clr_feature_file *file = resource;
    if (file->shared >= 0)
        close(file->shared);
    if (file->own >= 0)
        close(file->own);
}

clr_feature_file *clr_feature_file_new(clr_context *context, int64_t rows, int width)
{
    clr_feature_file *file = clr_alloc_resource(context, sizeof *file, close_file);
    *file = (clr_feature_file){rows, width, -1, -1, false};
    return file;
}

int clr_open_feature_file(clr_context *context, clr_feature_file *file, const char *path)
{
    int error = clr_make_parent_folders(context, path);
    file->shared = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    error = file->shared >= 0 ? 0 : error ? error : errno;
    if (error) {
        file->shared = open(path, O_RDONLY | O_CLOEXEC);
        file->is_read_only = true;
    }
    if (file->shared >=
        0) /* a lock past the rows' claims tells `clrun cache clean` that the file is in use */
        fcntl(file->shared, F_OFD_SETLK,
              &(struct flock){.l_type = F_RDLCK, .l_start = file->rows, .l_len = 1});
    return error;
}

void clr_allow_features_in_memory(clr_feature_file *file)
{
    if (file->own < 0)
        file->own = memfd_create("features", MFD_CLOEXEC);
}

double clr_free_bytes_beside(const clr_feature_file *file)
{
    struct statvfs disk;
    return fstatvfs(file->shared, &disk) == 0 && disk.f_blocks > 0
               ? (double)disk.f_bavail * (double)disk.f_frsize
               : INFINITY;
}

static size_t value_bytes(const clr_feature_file *file)
{
    return (size_t)file->width * sizeof(float);
}

/* The row's number counts too, so that a row in the wrong place fails. */
static uint64_t checksum_of(const clr_feature_file *file, int64_t row, const float *values)
{
    return clr_checksum(values, value_bytes(file)) + (uint64_t)row;
}

/* Moves a row and its checksum with preadv or pwritev, and says whether all of it went. */
static bool move_row(const clr_feature_file *file, __typeof__(preadv) *move, int descriptor, int64_t row,
                     const struct iovec parts[2])
{
    off_t bytes = (off_t)(parts[0].iov_len + parts[1].iov_len);
    return descriptor >= 0 && move(descriptor, parts, 2, file->rows + row * bytes) == bytes;
}

bool clr_read_feature_row(const clr_feature_file *file, int64_t row, float *values)
{
    const int descriptors[] = {file->shared, file->own};
    for (int i = 0; i < CLR_COUNT(descriptors); i++) {
        uint64_t sum = 0;
        const struct iovec parts[] = {{values, value_bytes(file)}, {&sum, sizeof sum}};
        if (move_row(file, preadv, descriptors[i], row, parts) && sum == checksum_of(file, row, values))
            return true;
    }
    return false;
}

/* The mark goes first, as nothing would mend a whole row that lacked it. */
static bool write_to(const clr_feature_file *file, int descriptor, int64_t row, const float *values)
{
    uint64_t sum = checksum_of(file, row, values);
    const struct iovec parts[] = {{(void *)values, value_bytes(file)}, {&sum, sizeof sum}};
    return pwrite(descriptor, "\1", 1, row) == 1 && move_row(file, pwritev, descriptor, row, parts);
}

int clr_write_feature_row(clr_feature_file *file, int64_t row, const float *values)
{
    if (clr_writes_shared_rows(file)) {
        errno = ENOSPC; /* a short write sets none */
        file->is_read_only = !write_to(file, file->shared, row, values);
        return file->is_read_only ? errno : 0;
    }
    if (file->own >= 0)
        write_to(file, file->own, row, values);
    return 0;
}

void clr_read_feature_marks(const clr_feature_file *file, int64_t first, int count, uint8_t *marks)
{
    enum { PIECE = 1 << 14 };
    memset(marks, 0, (size_t)count);
    const int descriptors[] = {file->shared, file->own};
    for (int i = 0; i < CLR_COUNT(descriptors); i++) {
        for (int done = 0; descriptors[i] >= 0 && done < count; done += PIECE) {
            uint8_t piece[PIECE];
            ssize_t got = pread(descriptors[i], piece, (size_t)CLR_MIN(PIECE, count - done), first + done);
            for (ssize_t k = 0; k < got; k++)
                marks[done + k] |= piece[k] != 0;
        }
    }
}

bool clr_claim_feature_row(const clr_feature_file *file, int64_t row)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = row, .l_len = 1};
    return !clr_writes_shared_rows(file) || fcntl(file->shared, F_OFD_SETLK, &lock) == 0 ||
           (errno != EAGAIN && errno != EACCES);
}

void clr_release_feature_rows(const clr_feature_file *file)
{
    if (file->shared >= 0)
        fcntl(file->shared, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_len = file->rows});
}
