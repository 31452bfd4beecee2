#include "report/figures/styles.h"

#include "report/figures/svg.h"

const int *clr_styles_of_rows(clr_context *context, const clr_summary *summary, const char *experiment)
{
    bool *is_present = CLR_NEW(context, bool, summary->row_count);
    for (const clr_sample *s = summary->samples; s < summary->samples + summary->sample_count; s++)
        is_present[s->row] |= s->experiment == experiment;
    int *styles = CLR_NEW(context, int, summary->row_count);
    for (int row = 0, spare = 0; row < summary->row_count; row++) {
        while (spare < CLR_MIN(CLR_COLOURS, row) && is_present[spare])
            spare++;
        styles[row] = row >= CLR_COLOURS && is_present[row] ? spare++ : row;
    }
    clr_free(is_present);
    return styles;
}
