// The part of PDFium's C interface that is used. Its binaries come without headers.
#pragma once

#include <mutex>

#include "vision/codecs/codecs.h"

namespace skiff::vision {

struct Pdfium {
  struct Document;
  struct Page;
  struct Object;
  struct Bitmap;
  struct Form;

  struct FileAccess {
    unsigned long bytes;
    int (*read)(void* owner, unsigned long position, unsigned char* to, unsigned long count);
    void* owner;
  };
  /// The callbacks serve a viewer that a user types in, and may all be null.
  struct FormCallbacks {
    int version = 1;
    void* callbacks[40] = {};
  };
  struct Matrix {
    float a, b, c, d, e, f;
  };
  struct Rectangle {
    float left, top, right, bottom;
  };

  static constexpr unsigned long kWrongPassword = 4;
  static constexpr unsigned long kUnknownEncryption = 5;
  static constexpr int kXfaOnlyForm = 2;
  static constexpr int kImageObject = 3;
  static constexpr int kFormObject = 5;
  static constexpr int kBgrBitmap = 2;
  static constexpr int kWithAnnotations = 1;

  Pdfium() { FPDF_InitLibrary(); }

  /// No two threads may be in PDFium, even for different documents.
  std::mutex mutex;

  LoadedCodec library{kPdfiumFiles, "PDF"};
  SKIFF_CODEC_FUNCTION(void, FPDF_InitLibrary, void);
  SKIFF_CODEC_FUNCTION(unsigned long, FPDF_GetLastError, void);
  SKIFF_CODEC_FUNCTION(Document*, FPDF_LoadCustomDocument, FileAccess*, const char*);
  SKIFF_CODEC_FUNCTION(void, FPDF_CloseDocument, Document*);
  SKIFF_CODEC_FUNCTION(int, FPDF_GetPageCount, Document*);

  SKIFF_CODEC_FUNCTION(int, FPDF_GetFormType, Document*);
  SKIFF_CODEC_FUNCTION(Form*, FPDFDOC_InitFormFillEnvironment, Document*, FormCallbacks*);
  SKIFF_CODEC_FUNCTION(void, FPDFDOC_ExitFormFillEnvironment, Form*);
  SKIFF_CODEC_FUNCTION(void, FORM_OnAfterLoadPage, Page*, Form*);
  SKIFF_CODEC_FUNCTION(void, FORM_OnBeforeClosePage, Page*, Form*);

  SKIFF_CODEC_FUNCTION(Page*, FPDF_LoadPage, Document*, int);
  SKIFF_CODEC_FUNCTION(void, FPDF_ClosePage, Page*);
  SKIFF_CODEC_FUNCTION(float, FPDF_GetPageWidthF, Page*);
  SKIFF_CODEC_FUNCTION(float, FPDF_GetPageHeightF, Page*);
  SKIFF_CODEC_FUNCTION(int, FPDFPage_GetAnnotCount, Page*);
  SKIFF_CODEC_FUNCTION(int, FPDFPage_CountObjects, Page*);
  SKIFF_CODEC_FUNCTION(Object*, FPDFPage_GetObject, Page*, int);

  SKIFF_CODEC_FUNCTION(int, FPDFPageObj_GetType, Object*);
  SKIFF_CODEC_FUNCTION(int, FPDFPageObj_GetMatrix, Object*, Matrix*);
  SKIFF_CODEC_FUNCTION(int, FPDFFormObj_CountObjects, Object*);
  SKIFF_CODEC_FUNCTION(Object*, FPDFFormObj_GetObject, Object*, unsigned long);
  SKIFF_CODEC_FUNCTION(int, FPDFImageObj_GetImagePixelSize, Object*, unsigned*, unsigned*);
  SKIFF_CODEC_FUNCTION(unsigned long, FPDFImageObj_GetImageDataRaw, Object*, void*, unsigned long);
  SKIFF_CODEC_FUNCTION(unsigned long, FPDFImageObj_GetImageFilter, Object*, int, void*,
                       unsigned long);
  SKIFF_CODEC_FUNCTION(Bitmap*, FPDFImageObj_GetBitmap, Object*);

  SKIFF_CODEC_FUNCTION(Bitmap*, FPDFBitmap_CreateEx, int, int, int, void*, int);
  SKIFF_CODEC_FUNCTION(void, FPDFBitmap_Destroy, Bitmap*);
  SKIFF_CODEC_FUNCTION(void, FPDF_RenderPageBitmapWithMatrix, Bitmap*, Page*, const Matrix*,
                       const Rectangle*, int);
  SKIFF_CODEC_FUNCTION(void, FPDF_FFLDraw, Form*, Bitmap*, Page*, int, int, int, int, int, int);
};

}  // namespace skiff::vision
