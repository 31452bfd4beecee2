/* Option tables. One list of fields generates a component's struct, its parsing, its range checks and its
 * `clrun describe`:
 *
 *     #define FIELDS(OPTION, STATE)                                             \
 *         OPTION(real, alpha, 0.5, "weight of the term", .range = "[0, inf)")   \
 *         STATE(tensor, anchor)
 *
 * OPTION(type, name, default, help, extras...) has the types integer (int), real (double), flag (bool),
 * choice (the index into .choices), integers and reals (clr_integers and clr_reals; the default is written
 * `256 256`), and pattern (const char *; the default is a string).
 * A default of `none` leaves the field zero unless the user sets it. */
#ifndef CLR_OPTIONS_H
#define CLR_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

/* Raised whenever a public struct changes. A module that was built for another number must be built again. */
#define CLR_ABI 2

/* The macros below fill in these tables; a module names only the extras, from `range` on. */
enum {
    CLR_FIELD_END,
    CLR_FIELD_STATE, /* a number, saved as it is */
    CLR_FIELD_TENSOR_STATE,
    CLR_FIELD_HANDLE_STATE, /* of something that is made anew, and saved, by the engine */
    CLR_FIELD_TENSORS_STATE,
    CLR_FIELD_NUMBERS_STATE,
    CLR_FIELD_INTEGER = 16,
    CLR_FIELD_REAL,
    CLR_FIELD_FLAG,
    CLR_FIELD_CHOICE,
    CLR_FIELD_INTEGERS,
    CLR_FIELD_GROUP,
    CLR_FIELD_COMPONENT,
    CLR_FIELD_REALS,
    CLR_FIELD_TEXT,
    CLR_FIELD_SEQUENCE,
};

typedef struct clr_field clr_field;
typedef struct clr_component clr_component;
/* Returns the fields. The last has kind CLR_FIELD_END, and the struct's size as its offset. */
typedef const clr_field *clr_table(void);

struct clr_field {
    int kind;
    bool incidental; /* does not affect results, so a run's key leaves it out */
    const char *name;
    size_t offset, size;
    const char *default_text; /* NULL if the option is required */
    const char *help;
    const char *family;                  /* of a component: "optimizer" */
    clr_table *table;                    /* of a group */
    const clr_component *const *members; /* of a sequence: its family's, and then NULL */
    const char *range;                   /* an interval: "[0, 1)" */
    const char *choices;                 /* "uniform|balanced" */
    const char *inherits;                /* the setting that gives the default: "train.batch" */
    const char *replaces;                /* a sibling option that cannot be used with this one */
    const char *preset;                  /* groups and components: other defaults, "size=500 update=step" */
    const char *allowed;                 /* groups: narrower choices, "group_by=class|task_class" */
    const char
        *formerly;     /* of a later option: the value that acts as its absence did, which keys leave out */
    const char *needs; /* a sibling's value without which this option does nothing: "head=cosine" */
    bool every_group;  /* buffers: a size that leaves a group without a place is refused */
    int per_group;     /* buffers: the default size grows to this many places for each group */
};

struct clr_context;
struct clr_value;

/* What the registry knows of a strategy, dataset or other part. It starts each family's descriptor. */
struct clr_component {
    int abi;
    const char *family, *name, *summary, *paper;
    clr_table *table; /* NULL: no options of its own */
    int revision;     /* raised when a change alters the results of all its runs, and so their keys */
    /* For clrun's own components: checks the resolved options together, and may change their defaults. */
    void (*settle)(struct clr_context *context, struct clr_value *options);
};

typedef struct {
    int count;
    const int *items;
} clr_integers;

typedef struct {
    int count;
    const double *items;
} clr_reals;

/* A list of components, each with its options. */
typedef struct {
    const clr_component *type;
    const void *options;
    const struct clr_value *setting;
} clr_list_item;

typedef struct {
    int count;
    const clr_list_item *items;
} clr_sequence;

typedef int clr_field_integer;
typedef double clr_field_real;
typedef bool clr_field_flag;
typedef int clr_field_choice;
typedef clr_integers clr_field_integers;
typedef clr_reals clr_field_reals;
typedef const char *clr_field_pattern;
typedef clr_sequence clr_field_sequence;

#define CLR_OPTION_integer(value, ...) .kind = CLR_FIELD_INTEGER, .default_text = #value, .help = __VA_ARGS__
#define CLR_OPTION_real(value, ...) .kind = CLR_FIELD_REAL, .default_text = #value, .help = __VA_ARGS__
#define CLR_OPTION_flag(value, ...) .kind = CLR_FIELD_FLAG, .default_text = #value, .help = __VA_ARGS__
#define CLR_OPTION_choice(value, ...) .kind = CLR_FIELD_CHOICE, .default_text = #value, .help = __VA_ARGS__
#define CLR_OPTION_integers(value, ...) \
    .kind = CLR_FIELD_INTEGERS, .default_text = #value, .help = __VA_ARGS__
#define CLR_OPTION_reals(value, ...) .kind = CLR_FIELD_REALS, .default_text = #value, .help = __VA_ARGS__
#define CLR_OPTION_pattern(value, ...) .kind = CLR_FIELD_TEXT, .default_text = (value), .help = __VA_ARGS__
#define CLR_OPTION_sequence(...) .kind = CLR_FIELD_SEQUENCE, .help = __VA_ARGS__

#define CLR_STATE_integer CLR_FIELD_STATE
#define CLR_STATE_real CLR_FIELD_STATE

#define CLR_OPTION_MEMBER_(type, member, ...) clr_field_##type member;
#define CLR_STATE_MEMBER_(type, member) clr_field_##type member;
#define CLR_OPTION_ENTRY_(type, member, ...) \
    {.name = #member, .offset = offsetof(clr_owner_, member), CLR_OPTION_##type(__VA_ARGS__)},
#define CLR_STATE_ENTRY_(type, member)       \
    {.kind = CLR_STATE_##type,               \
     .name = #member,                        \
     .offset = offsetof(clr_owner_, member), \
     .size = sizeof(clr_field_##type)},

/* Defines `struct tag` with a member for each field. */
#define CLR_STRUCT(tag, FIELDS)                       \
    struct tag {                                      \
        FIELDS(CLR_OPTION_MEMBER_, CLR_STATE_MEMBER_) \
        char never_empty_;                            \
    }

/* Defines the clr_table `function` for that struct. */
#define CLR_TABLE(function, tag, FIELDS)                                                \
    const clr_field *function(void)                                                     \
    {                                                                                   \
        typedef struct tag clr_owner_;                                                  \
        static const clr_field fields[] = {FIELDS(CLR_OPTION_ENTRY_, CLR_STATE_ENTRY_){ \
            .kind = CLR_FIELD_END, .offset = sizeof(clr_owner_)}};                      \
        return fields;                                                                  \
    }                                                                                   \
    struct tag

/* Defines the descriptor clr_<kind>_<id>. A module exports it, so a file has at most one of each kind. */
#ifdef CLR_BUILT_IN
#define CLR_EXPORT_(kind, id)
#else
#define CLR_EXPORT_(kind, id)                                                             \
    __attribute__((visibility("default"))) const clr_component *const clr_module_##kind = \
        &clr_##kind##_##id.component;
#endif
#define CLR_DESCRIPTOR_(kind, id, ...)         \
    extern const clr_##kind clr_##kind##_##id; \
    CLR_EXPORT_(kind, id)                      \
    const clr_##kind clr_##kind##_##id = {     \
        .component.abi = CLR_ABI, .component.family = #kind, .component.name = #id, __VA_ARGS__}

#endif
