/* Minimal firmware that uses all of an exported controller.h, to be measured but not run. */
#include "controller.h"

volatile float adc_samples[KYBERN_COLUMNS];
volatile float stimulator[KYBERN_ACTIONS];
volatile int restart_request;

int main(void) {
  static kybern_controller controller;
  float sample[KYBERN_COLUMNS];
  float actions[KYBERN_ACTIONS];
  if (!kybern_self_test(&controller)) return 1;
  for (;;) {
    if (restart_request == 1) kybern_new_episode(&controller);
    if (restart_request == 2) kybern_gap(&controller);
    for (int i = 0; i < KYBERN_COLUMNS; ++i) sample[i] = adc_samples[i];
    if (!kybern_observe(&controller, sample, NULL, actions)) continue;
    for (int i = 0; i < KYBERN_ACTIONS; ++i) stimulator[i] = actions[i];
  }
}
