#import <Foundation/Foundation.h>

#include "../cpp/nopal_module.h"

// The runtime calls +load before main, and so before JavaScript starts.
@interface NopalLoader : NSObject
@end

@implementation NopalLoader
+ (void)load {
  nopal::register_react_native_module();
}
@end
