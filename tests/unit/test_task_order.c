/* The order that tasks' names give, and where they leave it in doubt. */
#include "config/sections.h"
#include "support/support.h"

/* `names` are separated by bars, as the data first has them. */
static const char *order_of(clr_context *context, const char *names)
{
    clr_names texts = clr_names_split(context, names, "|"), ordered = {0};
    clr_dataset data = {.name = "tiny", .count = texts.count, .task_texts = texts};
    data.labels = clr_index_range(context, 0, texts.count).items;
    data.tasks = clr_index_range(context, 0, texts.count).items;
    clr_dataset_index_labels(
        context, clr_value_get(clr_settings_of(context, &clr_built_ins, "dataset: synthetic"), "dataset"),
        &data);
    for (int t = 0; t < data.task_order.count; t++)
        clr_names_add(context, &ordered, data.task_names.items[data.task_order.items[t]]);
    return data.order_doubt ? clr_format(context, "doubt: %s", names) : clr_names_join(context, ordered, "|");
}

static const char *const clear_orders[] = {
    "Jan|Feb|Mar|Apr",
    "june|July|SEPT|October",
    "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec",
    "Januar|März|Mai",
    "janvier|février|avril",
    "Mon|Tue|Wed|Thu|Fri",
    "Friday|Saturday|Sunday",
    "Nov 2023|Dec 2023|Jan 2024",
    "2023 Dec|2024 Apr|2024 Aug",
    "Nov-23|Dec-23|Jan-24",
    "Jan 2024|Feb 2024|Apr 2024",
    "15/01/2024|03/02/2024",
    "12/31/2023|1/2/2024|1/15/2024",
    "31.12.2023|01.02.2024",
    "15-01-2024|03-02-2024",
    "15/01/24|03/02/24",
    "01/01/2024|01/02/2024|01/03/2024",
    "2023-12-31|2024-1-9|2024-01-10",
    "2024/9/30|2024/10/1",
    "31-Dec-23|15-Jan-24|03-Feb-24",
    "December 31, 2023|January 2nd, 2024",
    "31 Dec 2023|1 Feb 2024",
    "Wed 31 Jan 2024|Thu 1 Feb 2024",
    "15 Jan|3 Feb",
    "Jan 15|Feb 3|Feb 20",
    "15/01|03/02",
    "12/2023|01/2024|02/2024",
    "12.2023|1.2024",
    "2023-12|2024-01",
    "20231231|20240101",
    "202312|202401",
    "2024-01-15T09:30:00|2024-01-15T10:00:00|2024-01-16T08:00:00",
    "1/15/2024 11:00 AM|1/15/2024 1:00 PM",
    "9am|12pm|3pm",
    "9:30|10:15",
    "2024.2|2024.10",
    "2024.1|2024.2|2024.10|2025.1",
    "2024.9|2024.11",
    "2024.01|2024.09|2024.1|2024.11",
    "1.1|1.2|1.10",
    "0.1|0.25|0.5",
    "noise 0.05|noise 0.1|noise 0.5",
    "1|1.5|2",
    "1.50|2.05",
    "v1.2|v1.11|v2.0",
    "1.2.3|1.10.0",
    "Q4 2023|Q1 2024|Q2 2024",
    "2023Q4|2024Q1",
    "4Q23|1Q24",
    "Q4'23|Q1'24",
    "Q1|Q2|Q3",
    "H2 2023|H1 2024",
    "2023-W52|2024-W01",
    "week 52 2023|week 1 2024",
    "week 2|week 10",
    "week 1|week 02|Week 3",
    "task2|task10",
    "1 day|2 days|10 days",
    "day1_run2|day2_run1",
    "1_2|2_1",
    "day -2|day -1|day 0",
    "-10|-2|3",
    "1e-3|1e-2|1",
    "0-9|10-19|100-109",
    "2019-2020|2020-2021",
    "first|second|third|fourth",
    "1st|2nd|10th",
    "phase I|phase IV|phase V|phase IX",
    "2024年2月|2024年10月",
    "a|B|c",
    "week A|week B",
    "low|medium|high",
    "before|after",
    "pre-treatment|post-treatment",
    "01_baseline|02_followup",
    "Fall 2023|Spring 2024",
};

static void names_come_in_the_order_of_time_however_the_data_has_them(clr_context *context)
{
    for (int i = 0; i < CLR_COUNT(clear_orders); i++) {
        clr_names names = clr_names_split(context, clear_orders[i], "|"), reversed = {0};
        for (int n = names.count - 1; n >= 0; n--)
            clr_names_add(context, &reversed, names.items[n]);
        assert_string_equal(order_of(context, clear_orders[i]), clear_orders[i]);
        assert_string_equal(order_of(context, clr_names_join(context, reversed, "|")), clear_orders[i]);
    }
}

static void a_cycle_starts_where_the_data_does(clr_context *context)
{
    static const char *const orders[] = {"Nov|Dec|Jan|Feb",
                                         "Sun|Mon|Tue|Wed|Thu|Fri|Sat",
                                         "Mon|Tue|Wed|Thu|Fri|Sat|Sun",
                                         "Jul|Aug|Sep|Oct|Nov|Dec|Jan|Feb|Mar|Apr|May|Jun",
                                         "Jan|Feb|Dec",
                                         "30 Dec|2 Jan"};
    for (int i = 0; i < CLR_COUNT(orders); i++)
        assert_string_equal(order_of(context, orders[i]), orders[i]);
    assert_string_equal(order_of(context, "Mar|Apr|Jan|Feb"), "Jan|Feb|Mar|Apr");
}

static void names_that_say_nothing_come_as_the_rows_do(clr_context *context)
{
    static const char *const orders[] = {
        "north|south", "south|north", "pretrain|finetune",      "styczeń|luty|marzec",
        "30s|2m|1h",   "M|T|W|F",     "New York|Boston|Chicago"};
    for (int i = 0; i < CLR_COUNT(orders); i++)
        assert_string_equal(order_of(context, orders[i]), orders[i]);
}

static void an_unclear_order_is_not_guessed(clr_context *context)
{
    static const char *const unclear[] = {"01/02/2024|02/01/2024",
                                          "24/01/15|23/12/15",
                                          "2024-01-15|15/02/2024",
                                          "15/01/2024|01/16/2024",
                                          "15012024|03022024",
                                          "122023|012024",
                                          "Jan|Dec|Feb|Nov",
                                          "Tue|Mon|Wed|Thu|Fri|Sat|Sun",
                                          "Jan|January",
                                          "01|1",
                                          "FY98|FY99|FY00",
                                          "visit 2|visit 1|unscheduled",
                                          "1.5|1.25",
                                          "2024.25|2024.5",
                                          "1-45|2-05",
                                          "Jan|other",
                                          "Jan 24|Dec 23",
                                          "Jan|Feb 2024",
                                          "spring|summer|autumn",
                                          "before 2020|after 2019",
                                          "morning|evening",
                                          "Spring 2024|Fall 2024",
                                          "baseline|week 2",
                                          "2 weeks|1 month",
                                          "very low|low|high",
                                          "north 2024|south 2020"};
    for (int i = 0; i < CLR_COUNT(unclear); i++)
        assert_string_equal(order_of(context, unclear[i]), clr_format(context, "doubt: %s", unclear[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(names_come_in_the_order_of_time_however_the_data_has_them),
        TEST(a_cycle_starts_where_the_data_does),
        TEST(names_that_say_nothing_come_as_the_rows_do),
        TEST(an_unclear_order_is_not_guessed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
