// PDF, drawn by PDFium as a viewer would show it: turned, cropped, and with its forms filled in.
#include <climits>
#include <utility>
#include <vector>

#include "vision/codecs/pdfium.h"
#include "vision/text.h"

namespace skiff::vision {
namespace {

// A scale is in pixels to the point.
constexpr double kPointsPerInch = 72;
/// Print of 6 points is then 17 pixels tall.
constexpr double kUsualScale = 200 / kPointsPerInch;
/// A4 at 300 dpi.
constexpr double kUsualPagePixels = 2480 * 3508;

Pdfium& pdfium() {
  static Pdfium& loaded = *new Pdfium;  // it must outlive a document that closes at exit
  return loaded;
}

struct PdfPicture {
  Pdfium::Object* object;
  double area;   ///< in square points
  double scale;  ///< at which it keeps its own pixels
};

/// What a page draws.
struct PdfContents {
  explicit PdfContents(Pdfium::Page* page) : objects(api.FPDFPage_GetAnnotCount(page)) {
    for (int index = 0, count = api.FPDFPage_CountObjects(page); index < count; ++index) {
      add(api.FPDFPage_GetObject(page, index), 1);
    }
  }

  /// `zoom` is that of the groups around it.
  void add(Pdfium::Object* object, double zoom) {
    const int type = api.FPDFPageObj_GetType(object);
    if (type != Pdfium::kFormObject) ++objects;
    if (type != Pdfium::kFormObject && type != Pdfium::kImageObject) return;
    Pdfium::Matrix matrix = {};
    api.FPDFPageObj_GetMatrix(object, &matrix);
    const double across = zoom * std::hypot(matrix.a, matrix.b);
    const double down = zoom * std::hypot(matrix.c, matrix.d);
    if (type == Pdfium::kFormObject) {
      for (int index = 0, count = api.FPDFFormObj_CountObjects(object); index < count; ++index) {
        add(api.FPDFFormObj_GetObject(object, index), std::sqrt(across * down));
      }
      return;
    }
    unsigned width = 0;
    unsigned height = 0;
    api.FPDFImageObj_GetImagePixelSize(object, &width, &height);
    check_picture_size(std::max(width, 1U), std::max(height, 1U));
    pictures.push_back({object, across * down, std::max(width / across, height / down)});
  }

  /// The finest picture that covers half of the page or more, if there is one.
  const PdfPicture* scan(double page_area) const {
    const PdfPicture* finest = nullptr;
    for (const PdfPicture& picture : pictures) {
      if (picture.area < page_area / 2) continue;
      if (finest == nullptr || picture.scale > finest->scale) finest = &picture;
    }
    return finest;
  }

  /// A scan keeps its own pixels, whatever size the page claims. What is drawn over a picture, such
  /// as a slide's text, may need more of them, or fewer. A poster gets fewer, to stay in the limit.
  double fitting_scale(double page_area) const {
    const auto scale_for = [&](double pixels) { return std::sqrt(pixels / page_area); };
    const double finest = scale_for(0.99 * kMaxPixels);
    const PdfPicture* picture = scan(page_area);
    if (picture == nullptr) return std::clamp(finest, kUsualScale / 2, kUsualScale);
    if (objects == 1) return std::min(picture->scale, finest);
    const double as_a4 = scale_for(kUsualPagePixels);
    return std::clamp(picture->scale, std::min(as_a4, kUsualScale),
                      std::min(std::max(as_a4, 1.5 * kUsualScale), finest));
  }

  const Pdfium& api = pdfium();
  int objects;
  std::vector<PdfPicture> pictures;
};

/// PDFium says nothing of a picture that it cannot decode, and leaves the paper white.
void check_pdf_scan(const PdfPicture& scan, const PixelBuffer& drawn) {
  const Pdfium& api = pdfium();
  char filter[32] = {};
  api.FPDFImageObj_GetImageFilter(scan.object, 0, filter, sizeof filter - 1);
  if (std::string_view(filter) == "DCTDecode") {
    std::string jpeg(api.FPDFImageObj_GetImageDataRaw(scan.object, nullptr, 0), '\0');
    api.FPDFImageObj_GetImageDataRaw(scan.object, jpeg.data(), jpeg.size());
    if (jpeg.starts_with("\xFF\xD8")) return check_jpeg(as_bytes(jpeg));
  }
  const auto is_paper = [](uint8_t level) { return level == 255; };
  if (!std::all_of(drawn.row(0), drawn.row(drawn.size().height), is_paper)) return;
  Pdfium::Bitmap* decoded = api.FPDFImageObj_GetBitmap(scan.object);
  require(decoded != nullptr, "its picture is damaged");
  api.FPDFBitmap_Destroy(decoded);
}

class PdfFile {
 public:
  PdfFile(Bytes file, Evict evict, double dpi) : file_(file), evict_(std::move(evict)), dpi_(dpi) {
    require(file.size() <= ULONG_MAX, "the PDF is past this system's limit of 4 GiB");
    const std::lock_guard lock(api_.mutex);
    open();
    count_ = api_.FPDF_GetPageCount(document_);
  }
  PdfFile(const PdfFile&) = delete;
  PdfFile& operator=(const PdfFile&) = delete;
  ~PdfFile() {
    const std::lock_guard lock(api_.mutex);
    close();
  }

  int count() const { return count_; }

  Image page(int index) {
    const std::lock_guard lock(api_.mutex);
    // A document keeps every stream that it has read. Opening it anew forgets them, and is done
    // seldom enough to cost a share of the reading.
    constexpr uint64_t kKeptBytes = 256 << 10;
    if (document_ == nullptr || bytes_read_ > kKeptBytes + 4 * bytes_to_open_) {
      close();
      open();
    }
    const auto close_page = [this](Pdfium::Page* page) {
      api_.FORM_OnBeforeClosePage(page, form_);
      api_.FPDF_ClosePage(page);
    };
    const std::unique_ptr<Pdfium::Page, decltype(close_page)> page(
        api_.FPDF_LoadPage(document_, index), close_page);
    require(page != nullptr, "the page is damaged");
    api_.FORM_OnAfterLoadPage(page.get(), form_);
    return draw(page.get());
  }

 private:
  static int read(void* owner, unsigned long position, unsigned char* to, unsigned long count) {
    PdfFile& self = *static_cast<PdfFile*>(owner);
    if (position > self.file_.size() || count > self.file_.size() - position) return 0;
    if (std::exchange(self.megabyte_, position >> 20) != position >> 20) self.evict_();
    std::copy_n(data_of(self.file_) + position, count, to);
    self.bytes_read_ += count;
    return 1;
  }

  void open() {
    bytes_read_ = 0;
    document_ = api_.FPDF_LoadCustomDocument(&access_, nullptr);
    if (document_ == nullptr) {
      const unsigned long error = api_.FPDF_GetLastError();
      require(error != Pdfium::kWrongPassword, "the PDF needs a password; save a copy without one");
      require(error != Pdfium::kUnknownEncryption, "the PDF is encrypted; save a copy that is not");
      fail("the PDF is damaged or cut short");
    }
    if (api_.FPDF_GetFormType(document_) == Pdfium::kXfaOnlyForm) {
      close();
      fail("the PDF is an XFA form, whose pages only Adobe's reader makes; print it to a new PDF");
    }
    form_ = api_.FPDFDOC_InitFormFillEnvironment(document_, &callbacks_);
    bytes_to_open_ = bytes_read_;
  }

  void close() {
    if (form_ != nullptr) api_.FPDFDOC_ExitFormFillEnvironment(std::exchange(form_, nullptr));
    if (document_ != nullptr) api_.FPDF_CloseDocument(std::exchange(document_, nullptr));
  }

  Image draw(Pdfium::Page* page) const {
    const double points_across = api_.FPDF_GetPageWidthF(page);
    const double points_down = api_.FPDF_GetPageHeightF(page);
    const double area = points_across * points_down;
    const PdfContents contents(page);
    const double scale = dpi_ > 0 ? dpi_ / kPointsPerInch : contents.fitting_scale(area);
    const auto side = [&](double points) {
      return std::llround(std::fmin(std::fmax(points * scale, 1), 1e9));
    };
    const PixelBuffer pixels = within(skiff::format("at {:.0f} dpi", scale * kPointsPerInch), [&] {
      return PixelBuffer(PixelFormat::kBgr, side(points_across), side(points_down));
    });
    std::fill_n(pixels.row(0), pixels.bytes(), 255);

    const auto [width, height] = pixels.size();
    Pdfium::Bitmap* bitmap = api_.FPDFBitmap_CreateEx(
        width, height, Pdfium::kBgrBitmap, pixels.row(0), static_cast<int>(pixels.row_bytes()));
    require(bitmap != nullptr, "there is no memory to draw the page");
    // PDFium rounds a picture's edges outwards, so the least error would stretch a scan by a pixel,
    // and blur it. This margin, in pixels, keeps the edges inside.
    constexpr float kMargin = 0.02F;
    const Pdfium::Rectangle all = {0, 0, static_cast<float>(width), static_cast<float>(height)};
    const Pdfium::Matrix to_pixels = {
        .a = static_cast<float>((all.right - 2 * kMargin) / points_across),
        .d = static_cast<float>((all.bottom - 2 * kMargin) / points_down),
        .e = kMargin,
        .f = kMargin};
    api_.FPDF_RenderPageBitmapWithMatrix(bitmap, page, &to_pixels, &all, Pdfium::kWithAnnotations);
    api_.FPDF_FFLDraw(form_, bitmap, page, 0, 0, width, height, 0, Pdfium::kWithAnnotations);
    api_.FPDFBitmap_Destroy(bitmap);
    if (const PdfPicture* scan = contents.scan(area)) check_pdf_scan(*scan, pixels);
    return pixels.image();
  }

  Pdfium& api_ = pdfium();
  Bytes file_;
  Evict evict_;
  double dpi_;
  int count_ = 0;
  Pdfium::FileAccess access_ = {static_cast<unsigned long>(file_.size()), read, this};
  Pdfium::FormCallbacks callbacks_;
  Pdfium::Document* document_ = nullptr;
  Pdfium::Form* form_ = nullptr;
  unsigned long megabyte_ = 0;  ///< of the last read
  uint64_t bytes_read_ = 0;
  uint64_t bytes_to_open_ = 0;
};

}  // namespace

PageDecoder open_pdf(Bytes file, const Evict& evict, const PageOptions& options) {
  const auto pdf = std::make_shared<PdfFile>(file, evict, options.dpi);
  return {pdf->count(), [pdf](int index) { return pdf->page(index); }};
}

}  // namespace skiff::vision
