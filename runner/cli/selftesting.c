/* `clrun selftest`. */
#include "cli/command_line.h"
#include "selftest/selftest.h"

void clr_selftest_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    (void)words;
    clr_choose_device(session, line);
    for (int i = 0; i < (session->device.plugin ? session->gpus.count : 1); i++) {
        clr_device_choice device = session->device;
        device.cpu.threads = session->threads ? session->threads : clr_default_threads(clr_cpu_cores());
        device.cuda.index = device.plugin ? session->gpus.items[i] : 0;
        session->any_failed |= !clr_selftest(session->context, device, stdout);
    }
}
