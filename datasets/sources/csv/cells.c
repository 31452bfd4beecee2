#include "sources/csv/cells.h"

#include "base/context.h"

#include <math.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { HIGHEST_EXACT_POWER = 22 };

/* digits * 10^exponent. Digits past the 19th cannot matter to a float, short of a tie, and are dropped. */
typedef struct {
    uint64_t digits;
    long exponent;
} decimal_number;

static bool is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

static inline const char *read_digits(const char *at, decimal_number *n, bool after_mark)
{
    const char *first = at;
    uint64_t digits = n->digits;
    for (; is_digit(*at) && digits < 1000000000000000000U; at++)
        digits = 10 * digits + (uint64_t)(*at - '0');
    n->digits = digits;
    n->exponent -= after_mark ? at - first : 0;
    for (; is_digit(*at); at++)
        n->exponent += !after_mark;
    return at;
}

/* strtod takes most of a reader's time. One product is within two units in a double's last place, so it
 * rounds to the same float unless it is next to a tie. */
static inline double to_double(decimal_number n)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    enum { DROPPED_BITS = 29, TIE = 1 << (DROPPED_BITS - 1), MARGIN = 4 };
    if (n.exponent >= -HIGHEST_EXACT_POWER && n.exponent <= HIGHEST_EXACT_POWER) {
        union {
            double value;
            uint64_t bits;
        } x = {n.exponent < 0 ? (double)n.digits / powers[-n.exponent]
                              : (double)n.digits * powers[n.exponent]};
        if (n.digits < 1ULL << 53 || labs((long)(x.bits % (1U << DROPPED_BITS)) - TIE) > MARGIN)
            return x.value;
    }
    char text[48];
    snprintf(text, sizeof text, "%llue%ld", (unsigned long long)n.digits, n.exponent);
    return strtod(text, NULL);
}

static inline bool is_rounded(decimal_number n, double value)
{
    return (float)value != value || n.digits >= 1ULL << 53;
}

static clr_csv_cell read_word(const char *text)
{
    static const char *const gaps[] = {"", "NA", "N/A", "#N/A", "<NA>", "NaN", "-NaN", "null", "None", "?"};
    for (int i = 0; i < CLR_COUNT(gaps); i++)
        if (strcasecmp(text, gaps[i]) == 0)
            return (clr_csv_cell){.kind = CLR_CELL_MISSING, .value = NAN};
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return (clr_csv_cell){.value = (float)(strlen(text) == 4)};
    text += *text == '-' || *text == '+';
    if (strcasecmp(text, "inf") == 0 || strcasecmp(text, "infinity") == 0)
        return (clr_csv_cell){.value = INFINITY};
    return (clr_csv_cell){.kind = CLR_CELL_TEXT};
}

static const char *read_exponent(const char *at, decimal_number *n)
{
    enum { BEYOND_ANY = 100000000 };
    const char *digit = at + 1 + (at[1] == '-' || at[1] == '+');
    if (!is_digit(*digit))
        return at;
    long exponent = 0;
    for (; is_digit(*digit); digit++)
        exponent = CLR_MIN(10 * exponent + (*digit - '0'), BEYOND_ANY);
    n->exponent += at[1] == '-' ? -exponent : exponent;
    return digit;
}

static int length_of_any(const char *at, const char *const *signs, int count)
{
    for (int i = 0; i < count; i++)
        if (*at == *signs[i] && strncmp(at, signs[i], strlen(signs[i])) == 0)
            return (int)strlen(signs[i]);
    return 0;
}

/* The length of a sign that groups thousands here, or 0. Three digits follow one or, in the Indian way, two
 * and another comma. */
static int grouping_sign(const char *at, char decimal)
{
    static const char *const signs[] = {",", ".", " ", "'", "\u00A0", "\u202F", "\u2009", "\u2019"};
    int length = *at == decimal ? 0 : length_of_any(at, signs, CLR_COUNT(signs));
    size_t digits = length ? strspn(at + length, "0123456789") : 0;
    return digits == 3 || (digits == 2 && *at == ',' && at[3] == ',') ? length : 0;
}

/* `at` is past the first digits. A mark groups thousands if another follows it. */
static char implied_decimal(const char *at)
{
    if (*at != '.' && *at != ',')
        return 0;
    if (!strpbrk(at + 1, ".,"))
        return *at;
    return *at == '.' ? ',' : '.';
}

static clr_csv_cell read_number(const char *text, char decimal, decimal_number *n)
{
    static const char *const minuses[] = {"-", "\u2212"};
    clr_csv_cell cell = {.kind = CLR_CELL_NUMBER};
    int minus = length_of_any(text, minuses, CLR_COUNT(minuses));
    const char *first = text + minus + (*text == '+'), *at = read_digits(first, n, false), *sign = at;
    bool has_digits = at > first, may_group = has_digits && at - first <= 3 && *first != '0';
    if (!decimal)
        decimal = implied_decimal(at);
    for (int length; may_group && *at == *sign && (length = grouping_sign(at, decimal));)
        at = read_digits(at + length, n, false);
    if (at > sign && (*sign == '.' || *sign == ','))
        cell.mark = decimal;
    if (decimal ? *at == decimal : *at == '.' || *at == ',') {
        const char *mark = at;
        at = read_digits(mark + 1, n, true);
        has_digits |= at > mark + 1;
        cell.mark = *mark;
        cell.could_be_thousands = may_group && mark == sign && at - mark == 4 && !*at;
    }
    if (*at == 'e' || *at == 'E')
        at = read_exponent(at, n);
    if (*at || !has_digits)
        return read_word(text);
    double value = to_double(*n);
    cell.value = (float)(minus ? -value : value);
    cell.is_rounded = is_rounded(*n, value);
    return cell;
}

clr_csv_cell clr_read_cell(const char *text, char decimal)
{
    return read_number(text, decimal, &(decimal_number){0});
}

long double clr_exact_number(const char *text, char decimal)
{
    decimal_number n = {0};
    clr_csv_cell cell = read_number(text, decimal, &n);
    if (!cell.is_rounded || cell.value == 0)
        return cell.value;
    long double power = powl(10, (long double)labs(n.exponent)), digits = (long double)n.digits;
    return copysignl(n.exponent < 0 ? digits / power : digits * power, cell.value);
}

clr_cell_kind clr_cell_kind_of(const char *text)
{
    return clr_read_cell(text, 0).kind;
}

/* Eight digits at a time, as the bytes of one little-endian word, summed in pairs, fours and eights. */
static inline const char *read_long_fraction(const char *at, decimal_number *n)
{
    const uint64_t ones = 0x0101010101010101;
    for (uint64_t word; n->digits < 100000000000; at += sizeof word, n->exponent -= (long)sizeof word) {
        memcpy(&word, at, sizeof word);
        word ^= '0' * ones;
        if ((word | (word + 6 * ones)) & 0xF0 * ones)
            break;
        word = (10 * word + (word >> 8)) & 0x00FF00FF00FF00FF;
        word = (100 * word + (word >> 16)) & 0x0000FFFF0000FFFF;
        n->digits = 100000000 * n->digits + ((10000 * word + (word >> 32)) & UINT32_MAX);
    }
    return read_digits(at, n, true);
}

const char *clr_read_plain_numbers(const char *at, char separator, char mark, float *values,
                                   _Atomic bool *rounded, int count)
{
    for (int i = 0; i < count; i++) {
        if (i > 0 && *at++ != separator)
            return NULL;
        while (*at == ' ')
            at++;
        bool is_negative = *at == '-';
        decimal_number n = {0};
        if (!is_digit(at[is_negative]))
            return NULL;
        at = read_digits(at + is_negative, &n, false);
        if (*at == mark)
            at = read_long_fraction(at + 1, &n);
        if (*at == 'e' || *at == 'E')
            at = read_exponent(at, &n);
        double value = to_double(n);
        values[i] = (float)value * (float)(1 - 2 * is_negative);
        if (!atomic_load_explicit(rounded + i, memory_order_relaxed) && is_rounded(n, value))
            atomic_store_explicit(rounded + i, true, memory_order_relaxed);
        if (isinf(values[i]))
            return NULL;
    }
    return at;
}
