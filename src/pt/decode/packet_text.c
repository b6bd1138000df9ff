/* SPDX-License-Identifier: MIT */
/* Packets and losses in words. */
#include <inttypes.h>

#include "pt/decode/packets.h"

static const struct {
    const char *key, *text;
} losses[PZ_PT_LOSS_KINDS] = {
    [PZ_PT_LOSS_NONE] = {"none", "nothing was lost"},
    [PZ_PT_LOSS_DAMAGE] = {"damage", "the packets are damaged or cut short"},
    [PZ_PT_LOSS_BUFFER_FULL] = {"buffer_full", "the trace buffer was full"},
    [PZ_PT_LOSS_SNAPSHOT] = {"snapshot", "a snapshot or sample starts in mid-trace"},
    [PZ_PT_LOSS_OVERFLOW] = {"overflow", "the CPU dropped packets (OVF)"},
    [PZ_PT_LOSS_NO_CODE] = {"no_code", "the code is missing"},
    [PZ_PT_LOSS_MISMATCH] = {"mismatch", "the packets do not fit the code"}};

const char *pz_pt_loss_key(pz_pt_loss loss)
{
    return losses[loss].key;
}

const char *pz_pt_loss_text(pz_pt_loss loss)
{
    return losses[loss].text;
}

const char *pz_pt_packet_name(enum pt_packet_type type)
{
    static const char *const names[PZ_PT_PACKET_TYPES] = {
        [ppt_pad] = "PAD",     [ppt_psb] = "PSB",         [ppt_psbend] = "PSBEND",
        [ppt_fup] = "FUP",     [ppt_tip] = "TIP",         [ppt_tip_pge] = "TIP.PGE",
        [ppt_tnt_8] = "TNT",   [ppt_tip_pgd] = "TIP.PGD", [ppt_tnt_64] = "TNT",
        [ppt_mode] = "MODE",   [ppt_pip] = "PIP",         [ppt_vmcs] = "VMCS",
        [ppt_cbr] = "CBR",     [ppt_tsc] = "TSC",         [ppt_tma] = "TMA",
        [ppt_mtc] = "MTC",     [ppt_cyc] = "CYC",         [ppt_stop] = "STOP",
        [ppt_ovf] = "OVF",     [ppt_mnt] = "MNT",         [ppt_exstop] = "EXSTOP",
        [ppt_mwait] = "MWAIT", [ppt_pwre] = "PWRE",       [ppt_pwrx] = "PWRX",
        [ppt_ptw] = "PTW"};

    return (int)type < PZ_PT_PACKET_TYPES && names[type] ? names[type] : "UNKNOWN";
}

static void describe_mode(const struct pt_packet_mode *mode, GString *out)
{
    if (mode->leaf == pt_mol_exec)
        g_string_append(out, mode->bits.exec.csl   ? "64-bit"
                             : mode->bits.exec.csd ? "32-bit"
                                                   : "16-bit");
    else if (mode->bits.tsx.abrt)
        g_string_append(out, "transaction aborted");
    else
        g_string_append(out, mode->bits.tsx.intx ? "in a transaction" : "no transaction");
}

/* The hardware numbers C-states from C1, and calls C0 15. */
static unsigned c_state(unsigned field)
{
    return (field + 1) & 15;
}

static void describe_wake(const struct pt_packet_pwrx *wake, GString *out)
{
    g_string_append_printf(out, "woke from C%u, deepest C%u%s%s%s", c_state(wake->last),
                           c_state(wake->deepest), wake->interrupt ? ", by an interrupt" : "",
                           wake->store ? ", by a store" : "",
                           wake->autonomous ? ", by the hardware" : "");
}

void pz_pt_packet_describe(const struct pt_packet *packet, GString *out)
{
    switch (packet->type) {
    case ppt_fup:
    case ppt_tip:
    case ppt_tip_pge:
    case ppt_tip_pgd:
        if (packet->payload.ip.ipc == pt_ipc_suppressed)
            g_string_append(out, "no address");
        else
            g_string_append_printf(out, "0x%" PRIx64, packet->payload.ip.ip);
        break;
    case ppt_tnt_8:
    case ppt_tnt_64:
        for (int bit = packet->payload.tnt.bit_size; bit--;)
            g_string_append_c(out, packet->payload.tnt.payload >> bit & 1 ? 'T' : 'N');
        break;
    case ppt_mode:
        describe_mode(&packet->payload.mode, out);
        break;
    case ppt_pip:
        g_string_append_printf(out, "cr3 0x%" PRIx64 "%s", packet->payload.pip.cr3,
                               packet->payload.pip.nr ? " in a guest" : "");
        break;
    case ppt_vmcs:
        g_string_append_printf(out, "0x%" PRIx64, packet->payload.vmcs.base);
        break;
    case ppt_cbr:
        g_string_append_printf(out, "core at %u times the bus clock", packet->payload.cbr.ratio);
        break;
    case ppt_tsc:
        g_string_append_printf(out, "0x%" PRIx64, packet->payload.tsc.tsc);
        break;
    case ppt_tma:
        g_string_append_printf(out, "ctc 0x%x, fast counter 0x%x", packet->payload.tma.ctc,
                               packet->payload.tma.fc);
        break;
    case ppt_mtc:
        g_string_append_printf(out, "0x%x", packet->payload.mtc.ctc);
        break;
    case ppt_cyc:
        g_string_append_printf(out, "%" PRIu64, packet->payload.cyc.value);
        break;
    case ppt_mnt:
        g_string_append_printf(out, "0x%" PRIx64, packet->payload.mnt.payload);
        break;
    case ppt_mwait:
        g_string_append_printf(out, "hints 0x%x, extensions 0x%x", packet->payload.mwait.hints,
                               packet->payload.mwait.ext);
        break;
    case ppt_pwre:
        g_string_append_printf(out, "enters C%u.%u%s", c_state(packet->payload.pwre.state),
                               c_state(packet->payload.pwre.sub_state),
                               packet->payload.pwre.hw ? ", by the hardware" : "");
        break;
    case ppt_pwrx:
        describe_wake(&packet->payload.pwrx, out);
        break;
    case ppt_ptw:
        g_string_append_printf(out, "0x%" PRIx64, packet->payload.ptw.payload);
        break;
    default:
        break;
    }
}
