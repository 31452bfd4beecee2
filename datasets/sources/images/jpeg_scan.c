#include "sources/images/jpeg_scan.h"

#include "base/context.h"

#include <stdint.h>
#include <unistd.h>

/* Covers libjpeg's buffer of bits, and a scan that ends in the padding's bytes by chance. */
enum { READ_AHEAD = 16 };

/* How often the last byte before the scan's end is repeated. The 0xFF that starts a marker is passed over. */
static long final_run(clr_jpeg_scan scan)
{
    uint8_t chunk[4096];
    long length = 0, end = scan.end;
    for (int repeated = 0xFF; end > 0; end -= (long)sizeof chunk) {
        long size = CLR_MIN(end, (long)sizeof chunk);
        if (pread(fileno(scan.file), chunk, (size_t)size, end - size) != size)
            return 0;
        for (long i = size - 1; i >= 0; i--) {
            if (length > 0 && chunk[i] != repeated)
                return length;
            repeated = chunk[i];
            length += repeated != 0xFF;
        }
    }
    return length;
}

/* Steps over the Huffman codes of a sequential scan, as libjpeg does not tell at which bit one ends. */
typedef struct {
    j_decompress_ptr jpeg;
    FILE *file;
    int byte, bits_left;
    bool is_lost; /* it has met a marker, or a code that cannot be */
} walk;

/* Among the codes, a zero follows each 0xFF. */
static bool starts_marker(FILE *file, int byte)
{
    return byte == 0xFF && getc(file) != 0;
}

static int next_bit(walk *w)
{
    if (w->bits_left == 0 && !w->is_lost) {
        w->byte = getc(w->file);
        w->is_lost = w->byte == EOF || starts_marker(w->file, w->byte);
        w->bits_left = 8;
    }
    return w->is_lost ? 0 : w->byte >> --w->bits_left & 1;
}

/* The low half of a symbol counts the bits of the value that follows, which is passed over. */
static int next_symbol(walk *w, const JHUFF_TBL *table)
{
    for (int length = 1, rank = 0, shorter = 0; length <= 16; shorter += table->bits[length++]) {
        rank = 2 * rank + next_bit(w);
        if (rank < table->bits[length]) {
            int symbol = table->huffval[shorter + rank];
            for (int i = 0; i < symbol % 16; i++)
                next_bit(w);
            return symbol;
        }
        rank -= table->bits[length];
    }
    w->is_lost = true;
    return 0;
}

/* A unit is one block or more of each component. */
static void pass_unit(walk *w)
{
    for (int block = 0; block < w->jpeg->blocks_in_MCU; block++) {
        const jpeg_component_info *component = w->jpeg->cur_comp_info[w->jpeg->MCU_membership[block]];
        next_symbol(w, w->jpeg->dc_huff_tbl_ptrs[component->dc_tbl_no]);
        int coefficients = 1;
        for (int symbol = 1; symbol != 0 && coefficients < DCTSIZE2; coefficients += 1 + symbol / 16)
            symbol = next_symbol(w, w->jpeg->ac_huff_tbl_ptrs[component->ac_tbl_no]);
        w->is_lost |= coefficients > DCTSIZE2;
    }
}

/* An encoder fills its last byte with ones. */
static bool could_end_here(const walk *w)
{
    return !w->is_lost && (~w->byte & ((1 << w->bits_left) - 1)) == 0;
}

static void pass_picture(walk *w)
{
    uint64_t units = (uint64_t)w->jpeg->MCUs_per_row * w->jpeg->MCU_rows_in_scan;
    for (uint64_t unit = 0, interval = w->jpeg->restart_interval; unit < units && !w->is_lost; unit++) {
        if (unit > 0 && interval > 0 && unit % interval == 0) {
            w->bits_left = 0;
            while (getc(w->file) == 0xFF) /* the restart marker */
                continue;
        }
        pass_unit(w);
    }
}

/* Whether what is left is whole units that end as a scan does, and so is the picture's own end. */
static bool only_units_remain(walk *w)
{
    for (;;) {
        pass_unit(w);
        if (w->is_lost)
            return false;
        if (could_end_here(w)) {
            long here = ftell(w->file);
            if (starts_marker(w->file, getc(w->file)))
                return true;
            w->is_lost = fseek(w->file, here, SEEK_SET) != 0;
        }
    }
}

/* Then a picture that ends in a plain area ends in a run of its own. */
static bool blank_blocks_are_zeros(j_decompress_ptr jpeg)
{
    const jpeg_component_info *first = jpeg->cur_comp_info[0];
    return jpeg->dc_huff_tbl_ptrs[first->dc_tbl_no]->huffval[0] == 0 &&
           jpeg->ac_huff_tbl_ptrs[first->ac_tbl_no]->huffval[0] == 0;
}

bool clr_jpeg_scan_is_whole(j_decompress_ptr jpeg, clr_jpeg_scan scan, long spare_bytes)
{
    /* A run that began well before the spare bytes may have overwritten the end of the picture. */
    long run = final_run(scan), position = ftell(scan.file);
    bool are_alike = run >= spare_bytes;
    if (are_alike && run <= spare_bytes + READ_AHEAD)
        return true;
    if (jpeg->progressive_mode) /* a scan of the last bit can hardly be seen, whatever it holds */
        return jpeg->Ah == 1 && scan.is_last && !are_alike;
    if (jpeg->arith_code || jpeg->input_scan_number > 1 || !scan.is_last ||
        fseek(scan.file, scan.first_start, SEEK_SET) != 0)
        return false;
    walk w = {jpeg, .file = scan.file};
    pass_picture(&w);
    bool is_whole = could_end_here(&w) && (are_alike ? blank_blocks_are_zeros(jpeg) : !only_units_remain(&w));
    return fseek(scan.file, position, SEEK_SET) == 0 && is_whole;
}
