// What only the AAR has.
package nopal

import android.content.Context
import android.graphics.Bitmap
import android.system.Os
import java.io.File
import java.io.FileNotFoundException
import java.nio.ByteBuffer
import java.nio.ByteOrder

/**
 * A runtime for an app. Its home is among the app's files that are not backed up, it finds Qualcomm's libraries in the
 * app's package, and it reaches a cloud, if the [options] configure one, through [SystemHttp].
 */
fun Runtime(context: Context, options: RuntimeOptions = RuntimeOptions(), onEvent: (Event) -> Unit = {}): Runtime {
    // The DSP loads its skel library by a path, so the system's loader cannot find it in the package.
    if (Os.getenv("ADSP_LIBRARY_PATH") == null) {
        val system = "/vendor/lib/rfsa/adsp;/vendor/dsp/cdsp;/system/lib/rfsa/adsp;/dsp"
        Os.setenv("ADSP_LIBRARY_PATH", "${context.applicationInfo.nativeLibraryDir};$system", false)
    }
    val home = options.home ?: File(context.noBackupFilesDir, "nopal").path
    return Runtime(options.copy(home = home), onEvent).apply { setCloudTransport(SystemHttp) }
}

/** Maps a .cact file where it lies in the app's package, without a copy. */
suspend fun Runtime.openAsset(app: Context, name: String, context: Int? = null): Model {
    val asset = try {
        app.assets.openFd(name)
    } catch (_: FileNotFoundException) {
        throw NopalException(Status.NOT_FOUND, "the asset $name is missing or compressed; add \"cact\" to noCompress")
    }
    return asset.use { open(it.parcelFileDescriptor.fd, it.startOffset, context) }
}

/** [rotation] is the degrees clockwise that turn it upright. */
fun Part.Companion.bitmap(bitmap: Bitmap, rotation: Int = 0): Part {
    // A bitmap in graphics memory cannot be read, and getPixels undoes the premultiplied alpha of any other.
    val readable = if (bitmap.config == Bitmap.Config.HARDWARE) bitmap.copy(Bitmap.Config.ARGB_8888, false) else bitmap
    val colours = IntArray(bitmap.width * bitmap.height)
    readable.getPixels(colours, 0, bitmap.width, 0, 0, bitmap.width, bitmap.height)
    val bytes = ByteBuffer.allocate(4 * colours.size).order(ByteOrder.LITTLE_ENDIAN)
    bytes.asIntBuffer().put(colours)
    return pixels(bytes.array(), "bgra", bitmap.width, bitmap.height, rotation = rotation)
}
