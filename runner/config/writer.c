#include "config/writer.h"

#include "options/names.h"

#include <ctype.h>
#include <errno.h>
#include <sqlite3.h>
#include <string.h>
#include <utf8proc.h>
#include <yaml.h>

/* The JSON is read back as YAML, which refuses control characters and U+FFFE and U+FFFF, and folds line
 * separators. */
static bool needs_escape(int code)
{
    return (code >= 0 && code < ' ') || (code >= 0x7F && code < 0xA0) || code == 0x2028 || code == 0x2029 ||
           code == 0xFFFE || code == 0xFFFF;
}

/* Keys hash this text, so Jansson cannot write it: that spells a tab as \t and not as \u0009, and refuses a
 * path that is not UTF-8. */
static void append_quoted(sqlite3_str *json, const char *text)
{
    sqlite3_str_appendchar(json, 1, '"');
    for (int left = (int)strlen(text), bytes = 0; left > 0; text += bytes, left -= bytes) {
        utf8proc_int32_t code = -1;
        bytes = (int)utf8proc_iterate((const utf8proc_uint8_t *)text, left, &code);
        bytes = CLR_MAX(bytes, 1);
        if (code == '"' || code == '\\')
            sqlite3_str_appendchar(json, 1, '\\');
        if (needs_escape(code))
            sqlite3_str_appendf(json, "\\u%04x", code);
        else
            sqlite3_str_append(json, text, bytes);
    }
    sqlite3_str_appendchar(json, 1, '"');
}

static void append_value(sqlite3_str *json, const clr_value *value, bool with_incidental)
{
    if (value->type == CLR_TEXT) {
        append_quoted(json, value->text);
        return;
    }
    if (value->type == CLR_LITERAL) {
        sqlite3_str_appendall(json, value->text);
        return;
    }
    sqlite3_str_appendchar(json, 1, value->type == CLR_LIST ? '[' : '{');
    for (int i = 0, written = 0; i < value->count; i++) {
        const clr_entry *entry = &value->entries[i];
        if (entry->value->incidental && !with_incidental)
            continue;
        sqlite3_str_appendall(json, written++ ? ", " : "");
        if (entry->key) {
            append_quoted(json, entry->key);
            sqlite3_str_appendall(json, ": ");
        }
        append_value(json, entry->value, with_incidental);
    }
    sqlite3_str_appendchar(json, 1, value->type == CLR_LIST ? ']' : '}');
}

static void free_builder(void *resource)
{
    sqlite3_free(sqlite3_str_finish(*(sqlite3_str **)resource));
}

const char *clr_to_json(clr_context *context, const clr_value *value, bool with_incidental)
{
    sqlite3_str **json = clr_alloc_resource(context, sizeof(sqlite3_str *), free_builder);
    *json = sqlite3_str_new(NULL);
    append_value(*json, value, with_incidental);
    if (sqlite3_str_errcode(*json) != SQLITE_OK)
        clr_fail(context, CLR_FAILED, "out of memory while writing settings");
    const char *text = clr_format(context, "%s", sqlite3_str_value(*json));
    clr_free(json);
    return text;
}

const char *clr_to_label(clr_context *context, const clr_value *value)
{
    if (value->type != CLR_LIST && value->type != CLR_MAP)
        return value->type == CLR_NULL ? "none" : value->text;
    clr_names items = {0};
    for (const clr_entry *entry = value->entries; entry < value->entries + value->count; entry++)
        clr_names_add(context, &items,
                      clr_format(context, "%s%s%s", entry->key ? entry->key : "", entry->key ? ": " : "",
                                 clr_to_label(context, entry->value)));
    return clr_format(context, value->type == CLR_LIST ? "[%s]" : "{%s}",
                      clr_names_join(context, items, ", "));
}

/* Whether YAML 1.1 and 1.2 both take it for text with no quotes. Their numbers, dates and other signs begin
 * with neither a letter nor a slash. */
static bool is_plainly_text(const char *text)
{
    static const char *words[] = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"};
    return (isalpha((unsigned char)*text) || *text == '/') &&
           clr_names_find((clr_names){.items = words, .count = CLR_COUNT(words)}, text) < 0;
}

/* These return the node's id, or 0 on failure. */
static int add_text(yaml_document_t *document, const char *text)
{
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
                                    is_plainly_text(text) ? YAML_ANY_SCALAR_STYLE
                                                          : YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

/* To YAML 1.1, a number with an exponent needs a point too. */
static int add_literal(yaml_document_t *document, const char *text)
{
    char pointed[64];
    int whole = (int)strspn(text, "-0123456789");
    snprintf(pointed, sizeof pointed, "%.*s%s%s", whole, text, text[whole] == 'e' ? ".0" : "", text + whole);
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)pointed, -1,
                                    YAML_PLAIN_SCALAR_STYLE);
}

static int add_node(yaml_document_t *document, const clr_value *value, bool is_top)
{
    if (value->type != CLR_LIST && value->type != CLR_MAP)
        return (value->type == CLR_LITERAL ? add_literal : add_text)(document, value->text);
    int node = value->type == CLR_LIST
                   ? yaml_document_add_sequence(document, NULL, YAML_FLOW_SEQUENCE_STYLE)
                   : yaml_document_add_mapping(document, NULL,
                                               is_top ? YAML_BLOCK_MAPPING_STYLE : YAML_FLOW_MAPPING_STYLE);
    for (int i = 0; node && i < value->count; i++) {
        const char *key = value->entries[i].key;
        int key_node = key ? add_text(document, key) : node,
            child = add_node(document, value->entries[i].value, false);
        if (!key_node || !child ||
            !(key ? yaml_document_append_mapping_pair(document, node, key_node, child)
                  : yaml_document_append_sequence_item(document, node, child)))
            return 0;
    }
    return node;
}

void clr_write_yaml(clr_context *context, const clr_value *map, FILE *out)
{
    yaml_document_t document = {0};
    yaml_emitter_t emitter = {0};
    bool done = yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1) &&
                add_node(&document, map, true) && yaml_emitter_initialize(&emitter);
    if (done) {
        yaml_emitter_set_output_file(&emitter, out);
        yaml_emitter_set_unicode(&emitter, 1);
        yaml_emitter_set_width(&emitter, -1);
        done = yaml_emitter_dump(&emitter, &document); /* frees the document and zeroes it */
    }
    yaml_document_delete(&document);
    yaml_emitter_delete(&emitter);
    if (!done)
        clr_fail(context, CLR_FAILED, "the settings cannot be written as YAML: %s", strerror(errno));
}
