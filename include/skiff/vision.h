// From a picture to an answer. This is a library of its own: link skiff::vision.
//
//   skiff::vision::Classifier classifier(skiff::Model::load("resnet"), {{"labels", "labels.txt"}});
//   for (const auto& guess : classifier.classify(skiff::vision::Image::read("cat.jpg"))) ...
#pragma once

#include "skiff/error.h"
#include "skiff/vision/classifier.h"
#include "skiff/vision/depth_estimator.h"
#include "skiff/vision/detector.h"
#include "skiff/vision/draw.h"
#include "skiff/vision/image.h"
#include "skiff/vision/pages.h"
#include "skiff/vision/segmenter.h"
#include "skiff/vision/settings.h"
#include "skiff/vision/text_reader.h"
