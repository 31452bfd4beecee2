#include "config/yaml_reader.h"

#include "options/scalar.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <utf8proc.h>
#include <yaml.h>

typedef struct {
    const char *name;
    const clr_value *value;
    int size, height; /* values, and levels below this one, with aliases expanded */
} anchor;

typedef struct {
    clr_context *context;
    const char *source, *text;
    size_t length;
    bool is_file, is_json;
    yaml_parser_t parser;
    yaml_event_t event;
    anchor *anchors;
    int anchor_count, anchor_capacity;
    int values;
    int deepest; /* level within the node that is being read */
} reader;

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define REJECT(r, line, ...) clr_reject((r)->context, origin_at(r, line), "", __VA_ARGS__)

static clr_origin origin_at(const reader *r, size_t line_from_zero)
{
    return (clr_origin){r->source, r->is_file ? (int)line_from_zero + 1 : 0};
}

static void close_reader(void *resource)
{
    reader *r = resource;
    yaml_event_delete(&r->event);
    yaml_parser_delete(&r->parser);
}

static const char *after_indent(const reader *r, size_t line)
{
    const char *at = r->text + (strncmp(r->text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0);
    for (; line > 0 && *at; at++)
        line -= *at == '\n';
    return at + strspn(at, " ");
}

/* A no-break space cannot be seen, and the parser may stumble only some lines after it. */
static const char *no_break_space_note(const reader *r, size_t last_line)
{
    size_t line = 0, found = 0;
    for (const char *at = r->text; *at && line <= last_line; line += *at++ == '\n')
        if (strncmp(at, CLR_NO_BREAK_SPACE, strlen(CLR_NO_BREAK_SPACE)) == 0)
            found = line + 1;
    return found ? clr_format(r->context, "\n  Line %zu has " CLR_NO_BREAK_SPACE_ADVICE, found) : "";
}

static _Noreturn void reject_syntax(const reader *r)
{
    const yaml_parser_t *parser = &r->parser;
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        clr_fail(r->context, CLR_FAILED, "out of memory while reading %s", r->source);
    if (parser->error == YAML_READER_ERROR) {
        size_t line = 0;
        for (size_t i = 0; i < CLR_MIN(parser->problem_offset, r->length); i++)
            line += r->text[i] == '\n';
        REJECT(r, line, "%s; save the file as UTF-8 text", parser->problem);
    }
    size_t line = parser->problem_mark.line;
    const char *start = after_indent(r, line), *note = no_break_space_note(r, line);
    if (*start == '\t')
        REJECT(r, line, "a tab is used for indentation; YAML needs spaces");
    if (strncmp(start, "```", 3) == 0)
        REJECT(r, line, "``` is a Markdown fence, not YAML; delete the line");
    if (parser->context && r->is_file && parser->context_mark.line != line)
        REJECT(r, line, "%s, %s that starts on line %zu%s", parser->problem, parser->context,
               parser->context_mark.line + 1, note);
    REJECT(r, line, "%s%s%s%s", parser->problem, parser->context ? ", " : "",
           parser->context ? parser->context : "", note);
}

static yaml_event_type_t advance(reader *r)
{
    yaml_event_delete(&r->event);
    if (!yaml_parser_parse(&r->parser, &r->event))
        reject_syntax(r);
    return r->event.type;
}

static void count_values(reader *r, int count)
{
    r->values += count;
    if (r->values > CLR_MOST_YAML_VALUES)
        REJECT(r, r->event.start_mark.line, "with aliases expanded, there are more than %d values, the limit",
               CLR_MOST_YAML_VALUES);
}

static void reach_depth(reader *r, int depth)
{
    if (depth > CLR_MOST_YAML_DEPTH)
        REJECT(r, r->event.start_mark.line, "values are nested more than %d deep, the limit",
               CLR_MOST_YAML_DEPTH);
    r->deepest = CLR_MAX(r->deepest, depth);
}

static const clr_value *read_alias(reader *r, int depth)
{
    const char *name = (const char *)r->event.data.alias.anchor;
    for (int i = r->anchor_count - 1; i >= 0; i--) {
        if (strcmp(r->anchors[i].name, name) == 0) {
            count_values(r, r->anchors[i].size);
            reach_depth(r, depth + r->anchors[i].height);
            return r->anchors[i].value;
        }
    }
    REJECT(r, r->event.start_mark.line, "*%s refers to no finished &%s above it", name, name);
}

static clr_value *read_scalar(reader *r)
{
    const char *text = clr_format(r->context, "%s", (const char *)r->event.data.scalar.value);
    if (strlen(text) != r->event.data.scalar.length)
        REJECT(r, r->event.start_mark.line, "a value holds a NUL character");
    clr_origin origin = origin_at(r, r->event.start_mark.line);
    bool plain = r->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (plain && strstr(text, ":" CLR_NO_BREAK_SPACE)) /* YAML takes the key and its value for one text */
        clr_reject(r->context, origin, "", "a colon is followed by " CLR_NO_BREAK_SPACE_ADVICE);
    bool null = plain && (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
    if (null)
        return clr_value_new(r->context, CLR_NULL, origin);
    clr_value *value = clr_value_text(r->context, text, origin);
    value->type = plain && r->is_json ? CLR_LITERAL : CLR_TEXT;
    return value;
}

static const clr_value *read_node(reader *r, int depth);

static bool is_number(const char *text)
{
    return *text && !text[strspn(text, "+-.0123456789")];
}

static bool has_leading_zero(const char *text)
{
    return text[0] == '0' && isdigit((unsigned char)text[1]);
}

/* Between brackets, 0,05 and 1,024 are two items each. A zero right after the comma gives that away, unless
 * the items are padded to one length. `end` is where the last item ended. */
static void check_for_split_number(reader *r, const clr_value *list, size_t end)
{
    const yaml_event_t *event = &r->event;
    if (list->count == 0 || event->type != YAML_SCALAR_EVENT || event->start_mark.index != end + 1 ||
        event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return;
    const char *before = list->entries[list->count - 1].value->text,
               *text = (const char *)event->data.scalar.value;
    bool is_padded = strlen(before) == strlen(text) && strcmp(text, "000") != 0;
    if (is_number(before) && is_number(text) && has_leading_zero(text) && !is_padded)
        REJECT(r, event->start_mark.line,
               "'%s,%s' has a comma; " CLR_DECIMAL_COMMA_ADVICE
               ". If they are two items, put a space between them",
               before, text);
}

static clr_value *read_list(reader *r, int depth)
{
    clr_value *list = clr_value_new(r->context, CLR_LIST, origin_at(r, r->event.start_mark.line));
    for (size_t end = 0; advance(r) != YAML_SEQUENCE_END_EVENT; end = r->event.end_mark.index) {
        check_for_split_number(r, list, end);
        clr_value_add(r->context, list, NULL, read_node(r, depth + 1));
    }
    return list;
}

static void add_entry(reader *r, clr_value *map, clr_entry entry)
{
    if (map->count == CLR_MOST_YAML_KEYS)
        clr_reject(r->context, entry.origin, "", "a mapping has more than %d keys, the limit",
                   CLR_MOST_YAML_KEYS);
    *clr_value_add(r->context, map, entry.key, entry.value) = entry;
}

/* `<<`: the map's own keys win, then those of earlier sources. */
static clr_value *apply_merge(reader *r, clr_value *map)
{
    const clr_value *sources = clr_value_get(map, "<<");
    if (!sources)
        return map;
    map = clr_value_with(r->context, map, "<<", NULL);
    for (int i = 0; i < (sources->type == CLR_LIST ? sources->count : 1); i++) {
        const clr_value *source = sources->type == CLR_LIST ? sources->entries[i].value : sources;
        if (source->type != CLR_MAP)
            clr_reject(r->context, map->origin, "<<", "only mappings can be merged");
        for (int j = 0; j < source->count; j++)
            if (!clr_value_entry(map, source->entries[j].key))
                add_entry(r, map, source->entries[j]);
    }
    return map;
}

/* Between braces, `lr: 0,05` is `lr: 0` and then a key `05` with no value. */
static void check_for_decimal_comma(reader *r, const clr_value *map, clr_entry entry)
{
    const clr_entry *before = map->count ? &map->entries[map->count - 1] : NULL;
    if (!before || entry.value->type != CLR_NULL || !isdigit((unsigned char)*entry.key))
        return;
    const char *number = before->value->text;
    if (is_number(number))
        clr_reject(r->context, entry.origin, before->key, "'%s,%s' has a comma; " CLR_DECIMAL_COMMA_ADVICE,
                   number, entry.key);
}

static clr_value *read_map(reader *r, int depth)
{
    clr_value *map = clr_value_new(r->context, CLR_MAP, origin_at(r, r->event.start_mark.line));
    while (advance(r) != YAML_MAPPING_END_EVENT) {
        const clr_value *key = read_node(r, depth + 1);
        if (!*key->text)
            clr_reject(r->context, key->origin, "", "a key must be a name");
        const clr_entry *twin = clr_value_entry(map, key->text);
        if (twin)
            clr_reject(r->context, key->origin, "", "duplicate key '%s'%s; keep one", key->text,
                       r->is_file ? clr_format(r->context, ", first on line %d", twin->origin.line) : "");
        advance(r);
        clr_entry entry = {key->text, key->origin, read_node(r, depth + 1)};
        check_for_decimal_comma(r, map, entry);
        add_entry(r, map, entry);
    }
    return apply_merge(r, map);
}

/* Reads the node that starts at the current event. */
static const clr_value *read_node(reader *r, int depth)
{
    const yaml_event_t *event = &r->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(r, depth);
    int deepest_before = r->deepest;
    r->deepest = 0;
    reach_depth(r, depth);
    bool is_scalar = event->type == YAML_SCALAR_EVENT, is_list = event->type == YAML_SEQUENCE_START_EVENT;
    const yaml_char_t *name = is_scalar ? event->data.scalar.anchor
                              : is_list ? event->data.sequence_start.anchor
                                        : event->data.mapping_start.anchor;
    const char *tag = (const char *)(is_scalar ? event->data.scalar.tag
                                     : is_list ? event->data.sequence_start.tag
                                               : event->data.mapping_start.tag);
    if (tag && *tag == '!')
        REJECT(r, event->start_mark.line, "tags such as %s are not supported", tag);
    if (name && r->anchor_count >= CLR_MOST_YAML_KEYS)
        REJECT(r, event->start_mark.line, "there are more than %d anchors, the limit", CLR_MOST_YAML_KEYS);
    anchor found = {.name = name ? clr_format(r->context, "%s", (const char *)name) : NULL,
                    .size = -r->values};
    count_values(r, 1);
    found.value = is_scalar ? read_scalar(r) : is_list ? read_list(r, depth) : read_map(r, depth);
    found.size += r->values;
    found.height = r->deepest - depth;
    reach_depth(r, deepest_before);
    if (found.name) {
        CLR_RESERVE(r->context, r->anchors, r->anchor_capacity, r->anchor_count + 1);
        r->anchors[r->anchor_count++] = found;
    }
    return found.value;
}

static const clr_value *read_stream(reader settings)
{
    reader *r = clr_alloc_resource(settings.context, sizeof *r, close_reader);
    *r = settings;
    if (!yaml_parser_initialize(&r->parser))
        clr_fail(r->context, CLR_FAILED, "out of memory while reading %s", r->source);
    yaml_parser_set_input_string(&r->parser, (const unsigned char *)r->text, r->length);
    const clr_value *root = clr_value_new(r->context, CLR_NULL, origin_at(r, 0));
    advance(r);
    while (advance(r) == YAML_DOCUMENT_START_EVENT) {
        size_t line = r->event.start_mark.line;
        advance(r);
        const clr_value *document = read_node(r, 1);
        if (document->type != CLR_NULL && root->type != CLR_NULL)
            REJECT(r, line, "a second document starts here; a file holds one experiment");
        root = document->type == CLR_NULL ? root : document;
        advance(r);
    }
    clr_free(r);
    return root;
}

const clr_value *clr_yaml_read_text(clr_context *context, const char *text, const char *source)
{
    return read_stream((reader){.context = context, .source = source, .text = text, .length = strlen(text)});
}

const clr_value *clr_read_stored_settings(clr_context *context, const char *json, const char *source)
{
    /* Paths, and the names that come from them, need not be UTF-8. */
    utf8proc_uint8_t *text = clr_alloc(context, strlen(json) + 1, 3);
    size_t length = 0;
    for (utf8proc_ssize_t left = (utf8proc_ssize_t)strlen(json), bytes = 0; left > 0;
         json += bytes, left -= bytes) {
        utf8proc_int32_t character = 0;
        bytes = utf8proc_iterate((const utf8proc_uint8_t *)json, left, &character);
        length += (size_t)utf8proc_encode_char(bytes > 0 ? character : 0xFFFD, text + length);
        bytes = CLR_MAX(bytes, 1);
    }
    const clr_value *root = read_stream((reader){
        .context = context, .source = source, .text = (const char *)text, .length = length, .is_json = true});
    clr_free(text);
    return root;
}

const clr_value *clr_yaml_read_file(clr_context *context, const char *path, const char *source)
{
    char *text = clr_alloc(context, CLR_MOST_YAML_BYTES + 2, 1);
    FILE *file = fopen(path, "rb");
    size_t length = file ? fread(text, 1, CLR_MOST_YAML_BYTES + 1, file) : 0;
    int error = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (error)
        clr_fail(context, CLR_BAD_INPUT, "%s: cannot be read: %s", path, strerror(error));
    if (length > CLR_MOST_YAML_BYTES)
        clr_fail(context, CLR_BAD_INPUT, "%s: is larger than %d bytes, the limit for an experiment file",
                 path, CLR_MOST_YAML_BYTES);
    const clr_value *root = read_stream(
        (reader){.context = context, .source = source, .text = text, .length = length, .is_file = true});
    clr_free(text);
    return root;
}
