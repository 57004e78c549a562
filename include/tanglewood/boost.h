// Gradient-boosted trees: `gbdt::Dataset` bins a table, and `gbdt::Booster` trains on it and
// predicts. Everything here throws `tanglewood::Error` on bad input.
//
// The namespace is `tanglewood::gbdt`, so that `boost::` stays the Boost libraries' own.
#pragma once

#include "tanglewood/boost/boosted_model.h"
#include "tanglewood/boost/booster.h"
#include "tanglewood/boost/checkpoint.h"
#include "tanglewood/boost/collective.h"
#include "tanglewood/boost/dataset.h"
#include "tanglewood/boost/dataset_builder.h"
#include "tanglewood/boost/early_stopping.h"
#include "tanglewood/boost/evaluation.h"
#include "tanglewood/boost/file_error.h"
#include "tanglewood/boost/folds.h"
#include "tanglewood/boost/log.h"
#include "tanglewood/boost/matrix.h"
#include "tanglewood/boost/parameters.h"
#include "tanglewood/boost/row_predictor.h"
#include "tanglewood/boost/table_file.h"
#include "tanglewood/boost/training_loop.h"
#include "tanglewood/error.h"
