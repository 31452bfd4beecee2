#include "report/tensorboard/events.h"

#include "report/text.h"

#include <string.h>
#include <utf8proc.h>

/* The fields' numbers, by message. */
enum {
    EVENT_TIME = 1,
    EVENT_STEP,
    EVENT_VERSION,
    EVENT_SUMMARY = 5,
    EVENT_SESSION_LOG = 7,
    EVENT_SOURCE = 10
};
enum { SOURCE_WRITER = 1, SESSION_LOG_STATUS = 1, SUMMARY_VALUE = 1 };
enum { VALUE_TAG = 1, VALUE_SCALAR, VALUE_TENSOR = 8, VALUE_METADATA };
enum { METADATA_PLUGIN = 1, PLUGIN_NAME = 1, PLUGIN_CONTENT };
enum { TENSOR_TYPE = 1, TENSOR_SHAPE, TENSOR_FLOAT = 5, TENSOR_STRING = 8 };
enum { HPARAMS_START = 3, START_SETTING = 1, START_GROUP = 4, START_TIME };
enum { ENTRY_KEY = 1, ENTRY_VALUE, SETTING_NUMBER = 2, SETTING_TEXT };

enum { STATUS_START = 1, TYPE_FLOAT = 1, TYPE_STRING = 7 };
enum { WIRE_VARINT, WIRE_8_BYTES, WIRE_SIZED, WIRE_4_BYTES = 5 };
enum { HEADER_BYTES = 12 }; /* of a record: its length, and that length's checksum */

#define WRITER "clrun"

static unsigned char *extend(clr_events *e, size_t size)
{
    if (e->size + size > e->capacity) {
        e->capacity = 2 * (e->size + size);
        e->bytes = clr_resize(e->context, e->bytes, e->capacity, 1);
    }
    e->size += size;
    return e->bytes + e->size - size;
}

/* All of clrun's machines are little-endian, as the format is. */
static void put_bytes(clr_events *e, const void *bytes, size_t size)
{
    memcpy(extend(e, size), bytes, size);
}

static void put_varint(clr_events *e, uint64_t value)
{
    for (; value > 127; value >>= 7)
        *extend(e, 1) = (unsigned char)(value | 128);
    *extend(e, 1) = (unsigned char)value;
}

static void put_key(clr_events *e, int field, int wire_type)
{
    put_varint(e, (uint64_t)field << 3 | (uint64_t)wire_type);
}

static void put_integer(clr_events *e, int field, int64_t value)
{
    put_key(e, field, WIRE_VARINT);
    put_varint(e, (uint64_t)value);
}

static void put_double(clr_events *e, int field, double value)
{
    put_key(e, field, WIRE_8_BYTES);
    put_bytes(e, &value, sizeof value);
}

static void put_float(clr_events *e, int field, float value)
{
    put_key(e, field, WIRE_4_BYTES);
    put_bytes(e, &value, sizeof value);
}

/* Begins a field whose length is not known yet. Returns where it starts, for end_field. */
static size_t begin_field(clr_events *e, int field)
{
    put_key(e, field, WIRE_SIZED);
    return e->size;
}

/* Puts the length in front. */
static void end_field(clr_events *e, size_t start)
{
    unsigned char prefix[10];
    size_t length = e->size - start;
    put_varint(e, length);
    size_t prefix_size = e->size - start - length;
    memcpy(prefix, e->bytes + start + length, prefix_size);
    memmove(e->bytes + start + prefix_size, e->bytes + start, length);
    memcpy(e->bytes + start, prefix, prefix_size);
}

/* A reader refuses a whole event for text that is not UTF-8. */
static void put_text(clr_events *e, int field, const char *text)
{
    size_t start = begin_field(e, field);
    while (*text) {
        utf8proc_uint8_t character[4];
        put_bytes(e, character, (size_t)utf8proc_encode_char(clr_next_character(&text, "\n"), character));
    }
    end_field(e, start);
}

/* CRC-32C, which TFRecords rotate and offset. */
static uint32_t checksum(const unsigned char *bytes, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1) * 0x82f63b78U;
    }
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xa282ead8U;
}

static size_t begin_event(clr_events *e, double time)
{
    extend(e, HEADER_BYTES);
    size_t start = e->size;
    put_double(e, EVENT_TIME, time);
    return start;
}

static void end_event(clr_events *e, size_t start)
{
    uint64_t length = e->size - start;
    unsigned char *header = e->bytes + start - HEADER_BYTES;
    memcpy(header, &length, sizeof length);
    uint32_t of_length = checksum(header, sizeof length), of_event = checksum(e->bytes + start, length);
    memcpy(header + sizeof length, &of_length, sizeof of_length);
    put_bytes(e, &of_event, sizeof of_event);
}

clr_events clr_begin_events(clr_context *context, double time)
{
    clr_events e = {.context = context};
    size_t event = begin_event(&e, time);
    put_text(&e, EVENT_VERSION, "brain.Event:2");
    size_t source = begin_field(&e, EVENT_SOURCE);
    put_text(&e, SOURCE_WRITER, WRITER);
    end_field(&e, source);
    end_event(&e, event);

    event = begin_event(&e, time);
    size_t log = begin_field(&e, EVENT_SESSION_LOG);
    put_integer(&e, SESSION_LOG_STATUS, STATUS_START);
    end_field(&e, log);
    end_event(&e, event);
    return e;
}

size_t clr_own_first_record(const void *bytes, size_t size)
{
    /* What follows the first event's time. */
    static const char mark[] = "\x1a\x0d"
                               "brain.Event:2"
                               "\x52\x07\x0a\x05" WRITER;
    size_t start = HEADER_BYTES + 1 + sizeof(double);
    size_t end = start + strlen(mark) + sizeof(uint32_t);
    return size >= end && memcmp((const char *)bytes + start, mark, strlen(mark)) == 0 ? end : 0;
}

typedef struct {
    size_t event, summary, value;
} open_value;

static open_value begin_value(clr_events *e, const char *tag, double time, int64_t step)
{
    open_value v = {.event = begin_event(e, time)};
    put_integer(e, EVENT_STEP, step);
    v.summary = begin_field(e, EVENT_SUMMARY);
    v.value = begin_field(e, SUMMARY_VALUE);
    put_text(e, VALUE_TAG, tag);
    return v;
}

static void end_value(clr_events *e, open_value v)
{
    end_field(e, v.value);
    end_field(e, v.summary);
    end_event(e, v.event);
}

void clr_add_scalar(clr_events *events, const char *tag, double time, int64_t step, double value)
{
    open_value v = begin_value(events, tag, time, step);
    put_float(events, VALUE_SCALAR, (float)value);
    end_value(events, v);
}

static void put_setting(clr_events *e, const clr_entry *setting)
{
    size_t entry = begin_field(e, START_SETTING);
    put_text(e, ENTRY_KEY, setting->key);
    size_t value = begin_field(e, ENTRY_VALUE);
    if (setting->value->type == CLR_LITERAL)
        put_double(e, SETTING_NUMBER, setting->value->number);
    else
        put_text(e, SETTING_TEXT, setting->value->text);
    end_field(e, value);
    end_field(e, entry);
}

void clr_add_markdown(clr_events *events, const char *tag, double time, const char *text)
{
    open_value v = begin_value(events, tag, time, 0);
    size_t tensor = begin_field(events, VALUE_TENSOR);
    put_integer(events, TENSOR_TYPE, TYPE_STRING);
    end_field(events, begin_field(events, TENSOR_SHAPE));
    put_text(events, TENSOR_STRING, text);
    end_field(events, tensor);
    size_t metadata = begin_field(events, VALUE_METADATA), plugin = begin_field(events, METADATA_PLUGIN);
    put_text(events, PLUGIN_NAME, "text");
    end_field(events, plugin);
    end_field(events, metadata);
    end_value(events, v);
}

void clr_add_hyperparameters(clr_events *events, double time, const char *group, const clr_value *settings)
{
    open_value v = begin_value(events, "_hparams_/session_start_info", time, 0);
    size_t tensor = begin_field(events, VALUE_TENSOR); /* which must be there, and means nothing */
    put_integer(events, TENSOR_TYPE, TYPE_FLOAT);
    put_float(events, TENSOR_FLOAT, 0);
    end_field(events, tensor);
    size_t metadata = begin_field(events, VALUE_METADATA), plugin = begin_field(events, METADATA_PLUGIN);
    put_text(events, PLUGIN_NAME, "hparams");
    size_t content = begin_field(events, PLUGIN_CONTENT), start = begin_field(events, HPARAMS_START);
    for (int i = 0; i < settings->count; i++)
        put_setting(events, &settings->entries[i]);
    put_text(events, START_GROUP, group);
    put_double(events, START_TIME, time);
    end_field(events, start);
    end_field(events, content);
    end_field(events, plugin);
    end_field(events, metadata);
    end_value(events, v);
}
