// Trains a classifier through LightGBM's C ABI, copies it as text, and predicts one row at a time.
// An argument adds parameters, such as "device=gpu".
#include <stdio.h>
#include <stdlib.h>
#include <tanglewood/lightgbm.h>

enum { rows = 2000, columns = 4, rounds = 50 };

static void check(int status) {
  if (status == 0) return;
  fprintf(stderr, "%s\n", LGBM_GetLastError());
  exit(1);
}

int main(int argc, char** argv) {
  static double features[rows][columns];
  static float labels[rows];
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) features[i][j] = 2.0 * rand() / RAND_MAX - 1;
    labels[i] = features[i][0] * features[i][1] > 0;
  }
  char parameters[256];
  snprintf(parameters, sizeof parameters, "objective=binary verbose=0 %s", argc > 1 ? argv[1] : "");

  DatasetHandle data;
  BoosterHandle booster;
  check(LGBM_DatasetCreateFromMat(features, C_API_DTYPE_FLOAT64, rows, columns, 1, parameters, NULL,
                                  &data));
  check(LGBM_DatasetSetField(data, "label", labels, rows, C_API_DTYPE_FLOAT32));
  check(LGBM_BoosterCreate(data, parameters, &booster));
  for (int round = 0, is_done = 0; round < rounds && !is_done; ++round) {
    check(LGBM_BoosterUpdateOneIter(booster, &is_done));
  }

  // Ask for the size of the text, and then for the text.
  int64_t size;
  check(
      LGBM_BoosterSaveModelToString(booster, 0, 0, C_API_FEATURE_IMPORTANCE_SPLIT, 0, &size, NULL));
  char* text = malloc(size);
  check(LGBM_BoosterSaveModelToString(booster, 0, 0, C_API_FEATURE_IMPORTANCE_SPLIT, size, &size,
                                      text));
  check(LGBM_BoosterFree(booster));
  check(LGBM_DatasetFree(data));

  int loaded_rounds;
  FastConfigHandle fast;
  check(LGBM_BoosterLoadModelFromString(text, &loaded_rounds, &booster));
  check(LGBM_BoosterPredictForMatSingleRowFastInit(booster, C_API_PREDICT_NORMAL, 0, 0,
                                                   C_API_DTYPE_FLOAT64, columns, "", &fast));
  int right = 0;
  for (int i = 0; i < rows; ++i) {
    double probability;
    check(LGBM_BoosterPredictForMatSingleRowFast(fast, features[i], &size, &probability));
    right += (probability > 0.5) == labels[i];
  }
  check(LGBM_FastConfigFree(fast));
  check(LGBM_BoosterFree(booster));
  free(text);

  printf("%d rounds get %d of %d rows right\n", loaded_rounds, right, rows);
  return right > rows * 0.95 ? 0 : 1;
}
