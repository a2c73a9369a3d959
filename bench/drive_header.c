/* Runs an exported controller.h on binary floats. Input per sample: 1 for a new episode or 2 for a
 * gap before it, its columns, and the delivered actions. Output per step: the reason and
 * the actions. */
#include <stdio.h>

#include "controller.h"

int main(void) {
  static kybern_controller controller;
  float row[1 + KYBERN_COLUMNS + KYBERN_ACTIONS];
  float decision[1 + KYBERN_ACTIONS];
  if (!kybern_self_test(&controller)) return 3;
  while (fread(row, sizeof row, 1, stdin) == 1) {
    if (row[0] == 1) kybern_new_episode(&controller);
    if (row[0] == 2) kybern_gap(&controller);
    if (!kybern_observe(&controller, row + 1, row + 1 + KYBERN_COLUMNS, decision + 1)) continue;
    decision[0] = (float)kybern_reason(&controller);
    fwrite(decision, sizeof decision, 1, stdout);
  }
  return 0;
}
