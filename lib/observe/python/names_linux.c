/* SPDX-License-Identifier: MIT */
/* Reads strings and tables of lines. CPython describes the latter in InternalDocs/code_objects.md.
 */
#include "observe/python/names.h"

#include <stdlib.h>
#include <sys/param.h>

#include "observe/tasks.h"
#include "wire/sample_modes.h"
#include "wire/text.h"

enum {
    TEXT_CHARACTERS = 250,
    TEXT_BYTES = 4 * TEXT_CHARACTERS + 1,
    LINES_MAX_BYTES = 1 << 20,
    OBJECT_LENGTH = 16, /* of a str or a bytes */
    BYTES_DATA = 32,
    INSTRUCTION_BYTES = 2
};

typedef struct string_head {
    uint64_t references, type, length, hash;
    uint32_t interned : 2, character_bytes : 3, is_compact : 1, is_ascii : 1;
} string_head;

/* The forms of an entry in a table of lines. */
enum {
    FORM_SAME_LINE = 10, /* the next two go on by one and by two lines */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LINE = 15,
    ENTRY_START = 0x80
};

static char *put_utf8(char *out, uint32_t character)
{
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    /* A lone surrogate stands for a byte of a file's name. */
    if (character - 0xdc80 < 0x80)
        more = 0;
    *out++ = (char)(more ? 0xff80 >> more | character >> 6 * more : character);
    while (more-- > 0)
        *out++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return out;
}

/* Of a long text, the end: it says more than the start, in a path and in a qualified name. */
static bool read_string(const pz_observed_process *process, uint64_t address, char text[TEXT_BYTES])
{
    bool has_wide_copy = process->python->interpreter.minor == 11;
    uint8_t raw[4 * TEXT_CHARACTERS];
    string_head head;

    if (pz_mappings_read(&process->mappings, address, &head, sizeof head) != sizeof head ||
        !head.is_compact || head.character_bytes - 1U >= 4)
        return false;

    size_t count = MIN(head.length, TEXT_CHARACTERS), width = head.character_bytes;
    address += head.is_ascii ? (has_wide_copy ? 48 : 40) : (has_wide_copy ? 72 : 56);
    if (pz_mappings_read(&process->mappings, address + (head.length - count) * width, raw,
                         count * width) != count * width)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint32_t character = 0;
        memcpy(&character, raw + i * width, width);
        text = put_utf8(text, character & 0x1fffff);
    }
    *text = 0;
    return true;
}

/* Six bits to a byte, the lowest first; the sign is in the very lowest. */
static int64_t signed_varint(const uint8_t *at, const uint8_t *end)
{
    uint64_t bits = 0;

    for (int shift = 0; at < end && shift < 36; shift += 6) {
        bits |= (uint64_t)(*at & 0x3f) << shift;
        if (!(*at++ & 0x40))
            break;
    }
    return bits & 1 ? -(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
}

/* An instruction that has no line, such as some jumps, gets that of the one before. */
static int64_t line_at(const uint8_t *table, size_t bytes, int64_t line, int64_t offset)
{
    for (const uint8_t *at = table; at < table + bytes && offset >= 0; at++) {
        if (!(*at & ENTRY_START))
            continue;
        int form = *at >> 3 & 0xf;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += signed_varint(at + 1, table + bytes);
        else if (form > FORM_SAME_LINE && form != FORM_NO_LINE)
            line += form - FORM_SAME_LINE;
        offset -= (int64_t)((*at & 7) + 1) * INSTRUCTION_BYTES;
    }
    return line;
}

static uint64_t read_line(const pz_mappings *memory, const pz_python_code *code, int64_t offset)
{
    size_t bytes = pz_interpreter_word(memory, code->lines + OBJECT_LENGTH);
    uint8_t *table = bytes - 1 < LINES_MAX_BYTES ? malloc(bytes) : NULL;
    int64_t line = 0;

    if (table && pz_mappings_read(memory, code->lines + BYTES_DATA, table, bytes) == bytes)
        line = line_at(table, bytes, code->first_line, offset);
    free(table);
    return (uint64_t)MAX(line, 0);
}

uint64_t pz_python_name(pz_tasks *tasks, pz_observed_thread *thread, const pz_python_code *code,
                        int64_t offset)
{
    pz_observed_process *process = thread->process;
    uint64_t key = pz_text_hash((uint64_t)offset, (pz_bytes){(const uint8_t *)code, sizeof *code});
    __typeof__(&process->python->names.items[0]) kept =
        &process->python->names.items[key % PZ_PYTHON_NAMES_KEPT];
    char function[TEXT_BYTES], file[TEXT_BYTES];
    bool is_sent = false;

    if (kept->key == key)
        return kept->frame;
    if (!read_string(process, code->name, function) || !read_string(process, code->file, file))
        return 0;
    pz_tasks_introduce(tasks, thread);

    uint64_t frame =
        pz_tasks_name_frame(tasks, process,
                            (pz_named_frame_record){0, read_line(&process->mappings, code, offset),
                                                    function, file, PZ_PYTHON_MODULE},
                            &is_sent);
    if (!is_sent)
        return 0;
    kept->key = key;
    return kept->frame = frame;
}
