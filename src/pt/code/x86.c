/* SPDX-License-Identifier: MIT */
/* Sorts instructions into the classes that Intel PT treats differently. */
#include "pt/code/x86.h"

#include <Zydis/Zydis.h>

static ZydisDecoder decoder_for(int mode_bits)
{
    ZydisDecoder decoder;

    if (mode_bits == 64)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else if (mode_bits == 32)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
    else
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16);
    return decoder;
}

static pz_x86_branch classify(const ZydisDecodedInstruction *insn)
{
    bool is_far = insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
    bool is_direct = insn->raw.imm[0].is_relative;

    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return is_far ? PZ_X86_FAR : is_direct ? PZ_X86_JUMP : PZ_X86_JUMP_INDIRECT;
    case ZYDIS_MNEMONIC_CALL:
        return is_far ? PZ_X86_FAR : is_direct ? PZ_X86_CALL : PZ_X86_CALL_INDIRECT;
    case ZYDIS_MNEMONIC_RET:
        return is_far ? PZ_X86_FAR : PZ_X86_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
        return PZ_X86_SYSCALL;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
        return PZ_X86_SYSRET;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
        return PZ_X86_INTERRUPT;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
        return PZ_X86_INTERRUPT_RETURN;
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
        return PZ_X86_VM_ENTRY;
    case ZYDIS_MNEMONIC_VMCALL:
        return PZ_X86_VM_CALL;
    case ZYDIS_MNEMONIC_PTWRITE:
        return PZ_X86_MAKES_PACKET;
    case ZYDIS_MNEMONIC_MOV:
        return insn->opcode_map == ZYDIS_OPCODE_MAP_0F && insn->opcode == 0x22 &&
                       insn->raw.modrm.reg == 3
                   ? PZ_X86_MAKES_PACKET
                   : PZ_X86_NONE;
    case ZYDIS_MNEMONIC_XBEGIN: /* an abort is traced as an interrupt */
    case ZYDIS_MNEMONIC_XEND:
        return PZ_X86_NONE;
    default:
        return insn->meta.category == ZYDIS_CATEGORY_COND_BR ? PZ_X86_CONDITIONAL : PZ_X86_NONE;
    }
}

bool pz_x86_decode(const uint8_t *bytes, size_t size, int mode_bits, pz_x86_insn *out)
{
    ZydisDecoder decoder = decoder_for(mode_bits);
    ZydisDecodedInstruction insn;

    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &insn)))
        return false;
    *out = (pz_x86_insn){insn.length, classify(&insn)};
    if (pz_x86_is_direct(out->branch))
        out->displacement = (int32_t)insn.raw.imm[0].value.s;
    return true;
}

const char *pz_x86_branch_name(pz_x86_branch branch)
{
    static const char *const names[PZ_X86_BRANCH_KINDS] = {[PZ_X86_JUMP] = "jump",
                                                           [PZ_X86_CALL] = "call",
                                                           [PZ_X86_CONDITIONAL] = "conditional",
                                                           [PZ_X86_RETURN] = "return",
                                                           [PZ_X86_JUMP_INDIRECT] = "jump",
                                                           [PZ_X86_CALL_INDIRECT] = "call",
                                                           [PZ_X86_SYSCALL] = "system call",
                                                           [PZ_X86_INTERRUPT] = "interrupt",
                                                           [PZ_X86_SYSRET] = "system return",
                                                           [PZ_X86_INTERRUPT_RETURN] =
                                                               "interrupt return",
                                                           [PZ_X86_VM_ENTRY] = "VM entry",
                                                           [PZ_X86_VM_CALL] = "VM call",
                                                           [PZ_X86_FAR] = "far jump"};

    return branch < PZ_X86_BRANCH_KINDS ? names[branch] : NULL;
}

static uint32_t mix(uint32_t hash, uint64_t value)
{
    return (uint32_t)((hash ^ value ^ value >> 32) * 0x9e3779b97f4a7c15ULL >> 29) + 1;
}

static void add_operand(const ZydisDecodedInstruction *insn, const ZydisDecodedOperand *operand,
                        uint64_t address, pz_x86_text *out)
{
    bool is_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
    bool is_immediate = operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    ZyanU64 target;

    if ((is_immediate && operand->imm.is_relative) ||
        (is_memory && operand->mem.base == ZYDIS_REGISTER_RIP)) {
        if (ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(insn, operand, address, &target)))
            out->refers_to = target;
        out->shape = mix(out->shape, operand->type);
        return;
    }
    bool is_thread_local = is_memory && (operand->mem.segment == ZYDIS_REGISTER_FS ||
                                         operand->mem.segment == ZYDIS_REGISTER_GS);
    out->shape =
        mix(mix(out->shape, operand->type * 2 + is_thread_local), is_immediate ? 0 : operand->size);
    if (is_memory)
        out->exact = mix(mix(mix(out->exact, operand->mem.base), operand->mem.index),
                         (uint64_t)operand->mem.disp.value);
    else
        out->exact = mix(out->exact, is_immediate ? operand->imm.value.u : operand->reg.value);
}

bool pz_x86_format(const uint8_t *bytes, size_t size, int mode_bits, uint64_t address,
                   pz_x86_text *out)
{
    ZydisDecoder decoder = decoder_for(mode_bits);
    ZydisDecodedInstruction insn;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisFormatter formatter;

    *out = (pz_x86_text){0};
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &insn, operands)))
        return false;

    /* A compiler inverts a condition when it lays the code out the other way round. */
    out->shape = classify(&insn) == PZ_X86_CONDITIONAL ? ZYDIS_MNEMONIC_JZ : insn.mnemonic;
    out->exact = insn.mnemonic;
    for (int i = 0; i < insn.operand_count_visible; i++)
        add_operand(&insn, &operands[i], address, out);
    out->exact = mix(out->exact, out->shape);

    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    formatter.hex_uppercase = false;
    formatter.addr_padding_absolute = ZYDIS_PADDING_DISABLED;
    formatter.disp_padding = formatter.imm_padding = ZYDIS_PADDING_DISABLED;
    return ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &insn, operands,
                                                        insn.operand_count_visible, out->text,
                                                        sizeof out->text, address, NULL));
}
