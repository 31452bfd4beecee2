/* The ways of reading the numbers, months and days in names. */
#include "order/readings.h"

#include <string.h>

enum { UNLIKELY_YEARS = 5 }; /* what days would span, taken for years */
enum { MONTHS = 12, WEEKDAYS = 7 };

static void read_left_to_right(clr_ordering *o)
{
    clr_begin_reading(o);
    clr_end_reading(o);
}

/* Months with no year, and days of the week, go round. Where they start is clear if they lie together in the
 * calendar, or if the data has them in order from there. Changes the keys' first numbers to count from that
 * start. */
static void start_cycle(clr_ordering *o, int period)
{
    int task_at[MONTHS + 1] = {0}, values[MONTHS], count = 0, falls = 0, widest = 0;
    for (int i = 0; i < o->met.count; i++) {
        int task = o->met.items[i], value = (int)o->keys[task].key[0];
        if (task_at[value])
            continue;
        task_at[value] = task + 1;
        values[count++] = value;
    }
    int gap_before[MONTHS + 1] = {0}, lowest = period, highest = 1;
    for (int i = 0; i < count; i++) {
        int value = values[i], gap = 1;
        while (!task_at[(value - 1 - gap + period) % period + 1])
            gap++;
        widest = CLR_MAX(widest, gap_before[value] = gap);
        falls += values[(i + 1) % count] <= value;
        lowest = CLR_MIN(lowest, value);
        highest = CLR_MAX(highest, value);
    }
    int start = lowest;
    bool may_start_on_sunday = period == WEEKDAYS && count == WEEKDAYS;
    if (falls == 1 && (values[0] == lowest || gap_before[values[0]] > gap_before[lowest] || count == period))
        start = values[0];
    else if (gap_before[lowest] < widest || may_start_on_sunday)
        clr_doubt_pair(o, task_at[lowest] - 1, task_at[highest] - 1);
    for (int t = 0; t < o->count; t++)
        o->keys[t].key[0] = ((int)o->keys[t].key[0] - start + period) % period;
}

/* A role is the year, the month, the day, or n: any number within a year. */
static bool can_play(clr_name_part part, char role)
{
    if (part.kind != CLR_NAMES_NUMBER)
        return part.kind == CLR_NAMES_MONTH && (role == 'm' || role == 'n');
    if (role == 'y')
        return clr_is_full_year(part) || part.digits == 2;
    return part.digits <= 3 && part.value >= 1 &&
           part.value <= (role == 'm'   ? MONTHS
                          : role == 'd' ? 31
                                        : 366);
}

static bool all_fit(const clr_ordering *o, const char *roles)
{
    CLR_EACH_NAME(o, name)
    for (int i = 0; roles[i]; i++)
        if (i >= name->count || !can_play(name->parts[i], roles[i]))
            return false;
    return true;
}

static double year_of(clr_name_part part)
{
    return part.digits == 4 ? part.value : part.value + (part.value < 69 ? 2000 : 1900); /* as POSIX has it */
}

static double years_spanned(const clr_ordering *o, int position)
{
    double low = INFINITY, high = 0;
    CLR_EACH_NAME(o, name)
    {
        low = fmin(low, year_of(name->parts[position]));
        high = fmax(high, year_of(name->parts[position]));
    }
    return high - low;
}

/* `roles` are those of the first parts. Says whether they fit. */
static bool read_dates(clr_ordering *o, const char *roles)
{
    if (!all_fit(o, roles))
        return false;
    clr_ranked *keys = clr_begin_reading(o);
    for (int t = 0; t < o->count; t++) {
        double *key = keys[t].key;
        for (const char *role = "ynmd"; *role; role++) {
            const char *found = strchr(roles, *role);
            if (found)
                *key++ = *role == 'y' ? year_of(o->names[t].parts[found - roles])
                                      : o->names[t].parts[found - roles].value;
        }
    }
    if (!strchr(roles, 'y'))
        start_cycle(o, MONTHS);
    clr_end_reading(o);
    return true;
}

/* What some name has, or all. */
typedef struct {
    int fewest_parts, most_parts;
    bool month, slash, padding, period, late_year;
    bool all_have_years, all_joined;
} signs;

static signs signs_of(const clr_ordering *o)
{
    signs s = {.fewest_parts = CLR_MOST_NAME_PARTS, .all_have_years = true, .all_joined = true};
    CLR_EACH_NAME(o, name)
    {
        bool has_year = false;
        for (int i = 0; i < name->count; i++) {
            clr_name_part part = name->parts[i];
            s.month |= part.kind == CLR_NAMES_MONTH;
            s.slash |= part.joint == '/';
            s.padding |= part.is_padded;
            s.late_year |= !has_year && i > 0 && clr_is_full_year(part);
            s.all_joined &= i == 0 || i > 2 || (part.joint && part.joint != ' ');
            has_year |= clr_is_full_year(part);
        }
        s.all_have_years &= has_year;
        s.period |= name->names_period;
        s.fewest_parts = CLR_MIN(s.fewest_parts, name->count);
        s.most_parts = CLR_MAX(s.most_parts, name->count);
    }
    return s;
}

bool clr_all_have_years(const clr_ordering *o)
{
    return signs_of(o).all_have_years;
}

static void read_as_days(clr_ordering *o, signs s)
{
    if (!s.all_have_years && !s.month && !s.all_joined)
        return;
    bool ends_in_year = read_dates(o, "dmy");
    ends_in_year |= read_dates(o, "mdy");
    if (!ends_in_year || (!s.month && years_spanned(o, 0) < years_spanned(o, 2) + UNLIKELY_YEARS))
        read_dates(o, "ymd");
    if (o->readings && !s.all_have_years && !s.month && !s.slash && !s.padding) /* they may be versions */
        read_left_to_right(o);
}

/* As 03/2024, Q1 24 and Jan 15. */
static void read_as_pairs(clr_ordering *o, signs s)
{
    if (!s.all_have_years && !s.month && !s.period && !(s.all_joined && (s.slash || s.padding)))
        return;
    bool is_excel_month =
        s.month && s.all_joined && all_fit(o, "my") && years_spanned(o, 1) * MONTHS <= o->count + MONTHS;
    bool ends_in_year = read_dates(o, "ny");
    if (s.period || !all_fit(o, "dm") || (!s.month && years_spanned(o, 0) < UNLIKELY_YEARS))
        read_dates(o, "yn");
    if (!s.period && !is_excel_month) {
        read_dates(o, "dm");
        read_dates(o, "md");
    }
    if (ends_in_year && !s.month && !s.period && !s.slash &&
        !(s.all_have_years && s.all_joined)) /* as "site 3 in 2024" */
        read_left_to_right(o);
}

/* Whether the name ends as 2.5 does, or else in a number that follows no point. */
static bool has_fraction(const clr_name_parts *name, int most_parts)
{
    return name->count == most_parts && name->count > 1 && name->parts[name->count - 1].joint == '.' &&
           name->parts[name->count - 2].joint != '.';
}

/* Unlike 12.2023, and 15.01 beside 03.02. */
static bool are_decimals(const clr_ordering *o, signs s)
{
    bool are_days = all_fit(o, "dm");
    CLR_EACH_NAME(o, name)
    {
        if (!has_fraction(name, s.most_parts) || s.month)
            return false;
        are_days &= name->parts[0].digits == 2 && name->parts[1].digits == 2;
    }
    return !are_days && !(s.all_have_years && s.late_year);
}

/* After 2024.9 comes 2024.10, and 0.25 comes before 0.5. */
static void read_as_counts_or_decimals(clr_ordering *o, signs s)
{
    int last = s.most_parts - 1;
    bool ends_in_zero = false, is_decimal = false, are_months = s.all_have_years, has_any = false;
    CLR_EACH_NAME(o, name)
    {
        if (!has_fraction(name, s.most_parts))
            continue;
        clr_name_part whole = name->parts[last - 1], fraction = name->parts[last];
        has_any = true;
        ends_in_zero |= fraction.digits > 1 && fmod(fraction.value, 10) == 0;
        is_decimal |= fraction.is_padded || whole.is_negative;
        are_months &= fraction.value <= MONTHS;
    }
    bool is_version = strcmp(o->names->words, "v ") == 0 || strcmp(o->names->words, "version ") == 0;
    bool counts = !is_decimal && (ends_in_zero || are_months || is_version);
    CLR_EACH_NAME(o, name)
    is_decimal |= !counts && has_fraction(name, s.most_parts) && name->parts[last - 1].value == 0;
    if (!is_decimal)
        read_left_to_right(o);
    if (counts || !has_any)
        return;
    clr_ranked *keys = clr_begin_reading(o);
    for (int t = 0; t < o->count; t++) {
        const clr_name_part *parts = o->names[t].parts;
        if (has_fraction(&o->names[t], s.most_parts)) {
            double fraction = parts[last].value / pow(10, parts[last].digits);
            keys[t].key[last - 1] += parts[last - 1].is_negative ? -fraction : fraction;
            keys[t].key[last] = -INFINITY;
        }
    }
    clr_end_reading(o);
}

/* Numbers such as 15012024 and 122023 may be dates with the year last. */
static void read_as_packed_dates(clr_ordering *o)
{
    bool all_start_with_years = true;
    CLR_EACH_NAME(o, name)
    {
        clr_name_part part = name->parts[0], year = {.value = fmod(part.value, 1e4), .digits = 4};
        if (part.digits < 5 || part.digits > 8 || !clr_is_full_year(year))
            return;
        year.value = floor(part.value / pow(10, part.digits - 4));
        all_start_with_years &=
            clr_is_full_year(year) && fmod(floor(part.value / (part.digits > 6 ? 100 : 1)), 100) <= MONTHS;
    }
    for (int t = 0; t < o->count && !all_start_with_years; t++) {
        clr_name_parts *name = &o->names[t];
        int number = (int)name->parts[0].value;
        const int fields[] = {number / 1000000, number / 10000 % 100, number % 10000};
        name->count = 0;
        for (int i = name->parts[0].digits <= 6; i < CLR_COUNT(fields); i++)
            name->parts[name->count++] = (clr_name_part){.value = fields[i], .digits = i == 2 ? 4 : 2};
    }
    if (!all_start_with_years && !read_dates(o, "my")) {
        read_dates(o, "dmy");
        read_dates(o, "mdy");
    }
}

/* 98, 99 and 00 may be years. Comes after a reading. */
static void doubt_turn_of_century(clr_ordering *o)
{
    int first = o->order[0], last = o->order[o->count - 1];
    clr_name_part lowest = o->names[first].parts[0];
    if (lowest.is_padded && lowest.value == 0 && o->names[last].parts[0].value == 99 && o->count < 100)
        clr_doubt_pair(o, first, last);
}

static bool is_one_kind(const clr_ordering *o, clr_part_kind kind)
{
    CLR_EACH_NAME(o, name)
    if (name->count != 1 || name->parts[0].kind != kind)
        return false;
    return true;
}

void clr_read_parts(clr_ordering *o)
{
    signs s = signs_of(o);
    bool are_months = is_one_kind(o, CLR_NAMES_MONTH);
    if (are_months || is_one_kind(o, CLR_NAMES_WEEKDAY)) {
        clr_begin_reading(o);
        start_cycle(o, are_months ? MONTHS : WEEKDAYS);
        clr_end_reading(o);
        return;
    }
    if (s.fewest_parts >= 3)
        read_as_days(o, s);
    else if (s.fewest_parts == 2 && s.most_parts == 2 && !are_decimals(o, s))
        read_as_pairs(o, s);
    if (o->readings)
        return;
    bool has_weekday = false;
    CLR_EACH_NAME(o, name)
    has_weekday |= name->count > 0 && name->parts[0].kind == CLR_NAMES_WEEKDAY;
    if (s.month || has_weekday || (s.all_have_years && s.late_year))
        clr_doubt_pair(o, 0, o->count - 1);
    read_as_counts_or_decimals(o, s);
    if (!is_one_kind(o, CLR_NAMES_NUMBER))
        return;
    doubt_turn_of_century(o);
    read_as_packed_dates(o);
}
