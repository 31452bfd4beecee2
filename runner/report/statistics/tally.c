#include "report/statistics/tally.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void clr_tally_add(clr_tally *tally, double value)
{
    double step = value - tally->mean;
    tally->mean += step / ++tally->count;
    tally->squares += step * (value - tally->mean);
}

double clr_deviation(clr_tally tally)
{
    return tally.count > 1 ? sqrt(tally.squares / (tally.count - 1)) : NAN;
}

/* P(|T| < sqrt(freedom) tan(angle)), by the finite series for whole degrees of freedom. */
static double central_probability(double angle, int freedom)
{
    double cosine = cos(angle), term = freedom % 2 ? cosine : 1, sum = 0;
    for (int power = freedom % 2; power <= freedom - 2; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return freedom % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double clr_margin(clr_tally tally)
{
    if (tally.count < 2)
        return NAN;
    double low = 0, high = M_PI_2;
    for (int i = 0; i < 45; i++) {
        double middle = (low + high) / 2;
        *(central_probability(middle, tally.count - 1) < 0.95 ? &low : &high) = middle;
    }
    return sqrt(tally.count - 1) * tan(low) * clr_deviation(tally) / sqrt(tally.count);
}

const char *clr_mean_text(clr_context *context, clr_tally tally, double scale, int decimals)
{
    if (tally.count == 0)
        return "-";
    /* A mean such as 19.675 is common, and the order of its sum must not decide which way it is rounded. */
    char steady[32];
    snprintf(steady, sizeof steady, "%.*g", tally.count > 1 ? 12 : 17, scale * tally.mean);
    const char *text = clr_format(context, "%.*f", decimals, strtod(steady, NULL));
    return text + (*text == '-' && strtod(text, NULL) == 0); /* never -0.00 */
}

const char *clr_tally_text(clr_context *context, clr_tally tally, double scale, int decimals, bool with_count)
{
    const char *text = clr_mean_text(context, tally, scale, decimals);
    if (tally.count > 1)
        text = clr_format(context, "%s ± %.*f", text, decimals, scale * clr_deviation(tally));
    return with_count && tally.count > 0 ? clr_format(context, "%s (%d)", text, tally.count) : text;
}

int clr_shared_count(int so_far, clr_tally tally)
{
    return tally.count == 0 ? so_far : so_far == 0 || so_far == tally.count ? tally.count : -1;
}

const char *clr_tally_legend(clr_context *context, int shared_count)
{
    return shared_count <= 0   ? "mean ± SD (n)"
           : shared_count == 1 ? "n = 1"
                               : clr_format(context, "mean ± SD (n = %d)", shared_count);
}
