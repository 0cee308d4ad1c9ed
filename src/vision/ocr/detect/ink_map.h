// Where a picture may have print, judged from its pixels alone and in coarse cells.
#pragma once

#include <vector>

#include "vision/ocr/box.h"

namespace skiff::vision {

/// A mark for each square cell of a part of a picture. All positions are the picture's pixels.
class CellMask {
 public:
  explicit CellMask(const Bounds& area);

  /// The cells with edges in two directions, above the picture's noise. Letters have those, and
  /// paper, shadows and ruled lines do not.
  static CellMask of_ink(const Image& image);

  CellMask part(const Bounds& area) const;
  /// Sets the cells whose centres lie within a cell of the box.
  void set(const LineBox& box, bool marked);
  /// The marked pixels within the area, or within the box.
  float marked_area(const Bounds& area) const;
  bool touches(const LineBox& box) const;
  /// Rectangles that hold all marks, cut apart wherever a blank strip is `gap` wide.
  std::vector<Bounds> regions(float gap) const;

 private:
  struct Cells {
    int left;
    int top;
    int right;  ///< past the last
    int bottom;
  };

  Cells cells_of(const Bounds& area) const;
  size_t index_of(int x, int y) const;
  template <class Visit>
  void for_each_cell(const Cells& cells, const Visit& visit) const;
  template <class Visit>
  void for_each_cell(const LineBox& box, const Visit& visit) const;
  std::vector<Cells> split(const Cells& cells, bool into_rows, int gap) const;

  Cells cells_;
  std::vector<uint8_t> marks_;
};

}  // namespace skiff::vision
